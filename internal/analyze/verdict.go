package analyze

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

const maxResultsBytes = 512 << 20

var unknown = edn.Keyword("unknown")

// readVerdict reads a results.edn, and names the checkers in it that failed.
func readVerdict(path string) (nemesis.Verdict, error) {
	results, err := readResults(path)
	if err != nil {
		return nemesis.Verdict{}, fmt.Errorf("%s: %w", path, err)
	}
	valid := readForm(results[":valid?"])
	if valid.Kind != edn.KindBool && valid.Name() != unknown.Name() {
		return nemesis.Verdict{}, fmt.Errorf("%s has no :valid? that is true, false or :unknown", path)
	}
	verdict := nemesis.Verdict{Valid: valid, Evidence: "see " + path}
	if failed := failures(results, 0); len(failed) > 0 {
		verdict.Summary = "the checker rejected the history: " + strings.Join(failed, ", ")
	}
	return verdict, nil
}

func readResults(path string) (map[string][]byte, error) {
	file, err := openText(path)
	if err != nil {
		return nil, err
	}
	defer file.close()
	text, err := io.ReadAll(io.LimitReader(file, maxResultsBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxResultsBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxResultsBytes>>20)
	}
	form, _, err := edn.Cut(text)
	if err != nil {
		return nil, err
	}
	results := entries(form)
	if results == nil {
		return nil, errors.New("expected a map on line 1")
	}
	return results, nil
}

// entries splits the text of a map or a record, or returns nil. Results can be too big to build.
func entries(form []byte) map[string][]byte {
	tag, rest, _ := bytes.Cut(form, []byte("{"))
	if len(rest) == 0 || len(tag) > 0 && (tag[0] != '#' || len(tag) == 1) {
		return nil
	}
	found := map[string][]byte{}
	for {
		key, after, keyErr := edn.Cut(rest)
		value, after, valueErr := edn.Cut(after)
		if keyErr != nil || valueErr != nil {
			return found
		}
		found[string(key)], rest = value, after
	}
}

// failures names the outermost checkers that failed, with Elle's anomalies.
func failures(results map[string][]byte, depth int) (names []string) {
	if anomalies := readForm(results[":anomaly-types"]); len(anomalies.Items) > 0 {
		for _, anomaly := range anomalies.Items {
			names = append(names, anomaly.Name())
		}
		return names
	}
	if depth > 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(results)) {
		if inner := entries(results[key]); string(inner[":valid?"]) == "false" {
			names = append(names, strings.Join(append([]string{strings.TrimPrefix(key, ":")}, failures(inner, depth+1)...), " "))
		}
	}
	return names
}
