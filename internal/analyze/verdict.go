package analyze

import (
	"fmt"
	"io"

	"qnemesis/edn"
	"qnemesis/internal/results"
	"qnemesis/nemesis"
)

const maxResultsBytes = 512 << 20

var unknown = edn.Keyword("unknown")

// readVerdict reads a results.edn.
func readVerdict(path string) (nemesis.Verdict, error) {
	text, err := readResults(path)
	if err != nil {
		return nemesis.Verdict{}, fmt.Errorf("%s: %w", path, err)
	}
	checked, err := results.Parse(text)
	if err != nil {
		return nemesis.Verdict{}, fmt.Errorf("%s: %w", path, err)
	}
	return verdictOf(checked, path), nil
}

// verdictOf is what the adapter would have sent.
func verdictOf(checked results.Verdict, source string) nemesis.Verdict {
	verdict := nemesis.Verdict{
		Valid: checked.Valid, Summary: checked.Headline(), Crashed: checked.Crashed,
		NeverSucceeded: checked.NeverSucceeded, Evidence: "see " + source, Time: checked.Time, Grounds: checked.Grounds,
	}
	for _, other := range checked.Others {
		verdict.Others = append(verdict.Others, nemesis.Failure{
			Summary: other.Headline(), Crashed: other.Crashed, Evidence: verdict.Evidence, Time: other.Time, Grounds: other.Grounds,
		})
	}
	return verdict
}

func readResults(path string) ([]byte, error) {
	file, err := openText(path)
	if err != nil {
		return nil, err
	}
	defer file.close()
	text, err := io.ReadAll(io.LimitReader(file, maxResultsBytes+1))
	if len(text) > maxResultsBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxResultsBytes>>20)
	}
	return text, err
}
