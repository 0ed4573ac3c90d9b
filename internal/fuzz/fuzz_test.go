package fuzz

import (
	"slices"
	"testing"
)

func TestMutantsAreVariedAndTheSameEachTime(t *testing.T) {
	samples := []string{`{:type :ok :time 12 :value ["a" 3]}`, `{"type": "info", "time": 7}`}
	corpus := Corpus(500, samples...)
	if !slices.Equal(corpus, Corpus(500, samples...)) || !slices.Equal(corpus[:2], samples) {
		t.Error("the corpus changes, or lacks its samples")
	}
	if !slices.Contains(corpus, `{:type :ok :time -1 :value ["a" 3]}`) && !slices.Contains(corpus, `{"type": "info", "time": -1}`) {
		t.Error("no time was made negative")
	}
	slices.Sort(corpus)
	if distinct := len(slices.Compact(corpus)); distinct < 400 {
		t.Errorf("only %d inputs differ", distinct)
	}
}
