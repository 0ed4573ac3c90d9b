// Package results reads the verdict in a Jepsen checker's results.edn.
package results

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"qnemesis/edn"
)

// Parse returns the :valid? of some results, and names the checkers in them that failed.
// If the text stops short, the error is edn.ErrTruncated.
func Parse(text []byte) (valid edn.Value, failed []string, err error) {
	form, _, err := edn.Cut(text)
	if err != nil {
		return valid, nil, err
	}
	results := entries(form)
	if results == nil {
		return valid, nil, errors.New("expected a map on line 1")
	}
	if valid = build(results[":valid?"]); valid.Kind != edn.KindBool && valid.Name() != "unknown" {
		return edn.Value{}, nil, errors.New("it has no :valid? that is true, false or :unknown")
	}
	return valid, failures(results, 0), nil
}

// build returns nil for a form that is missing or too big.
func build(form []byte) edn.Value {
	value, _ := edn.Parse(form)
	return value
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
	if anomalies := build(results[":anomaly-types"]); len(anomalies.Items) > 0 {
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
