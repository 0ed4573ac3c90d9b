package analyze

import (
	"fmt"
	"io"
	"strings"

	"qnemesis/edn"
	"qnemesis/internal/results"
	"qnemesis/nemesis"
)

const maxResultsBytes = 512 << 20

var unknown = edn.Keyword("unknown")

// readVerdict reads a results.edn, and names the checkers in it that failed.
func readVerdict(path string) (nemesis.Verdict, error) {
	text, err := readResults(path)
	if err != nil {
		return nemesis.Verdict{}, fmt.Errorf("%s: %w", path, err)
	}
	valid, failed, err := results.Parse(text)
	if err != nil {
		return nemesis.Verdict{}, fmt.Errorf("%s: %w", path, err)
	}
	verdict := nemesis.Verdict{Valid: valid, Evidence: "see " + path}
	if len(failed) > 0 {
		verdict.Summary = "the checker rejected the history: " + strings.Join(failed, ", ")
	}
	return verdict, nil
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
