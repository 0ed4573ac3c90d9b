package protocol

import "fmt"

// Fold is what an agent has decided about a function that it probes. Into is the kind of event that
// stands for the function: its own Kind, another's, or none if it is no longer worth its probe.
type Fold struct {
	Kind string `edn:"kind" json:"kind" cbor:"kind"`
	Into string `edn:"into,omitempty" json:"into,omitempty" cbor:"into"`
}

// IsEvent says that the function's calls are reported.
func (f Fold) IsEvent() bool { return f.Into == f.Kind }

// IsDropped says that the function is not probed.
func (f Fold) IsDropped() bool { return f.Into == "" }

// Overrules says whether a fold takes the place of an earlier one of its function. An event
// is never folded away, and a dropped function stays so, which is why agents come to agree.
func (f Fold) Overrules(earlier Fold) bool {
	return f != earlier && !earlier.IsDropped() && (!earlier.IsEvent() || f.IsDropped())
}

func checkFolds(folds []Fold) error {
	for i, fold := range folds {
		if fold.Kind == "" || max(len(fold.Kind), len(fold.Into)) > maxKindLength {
			return fmt.Errorf("fold %d: :kind and :into are names of up to %d bytes", i, maxKindLength)
		}
	}
	return nil
}
