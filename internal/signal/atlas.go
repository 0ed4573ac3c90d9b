// Package signal turns what happens in a cluster into what a strategy or a
// reader can use: kinds of event and how rare they are, windows and their
// states, and the trace that leads up to a moment. It is pure.
package signal

import (
	"qnemesis/internal/checkpoint"
	"qnemesis/timeline"
)

// CalibrationWindows is how many calm windows set a campaign's ε.
const CalibrationWindows = 10

// Atlas is what the runs of a campaign have met.
type Atlas struct {
	Kinds Kinds
	// States are those of the runs' windows.
	States      States
	Folds       Folds
	calibration calibration
}

type calibration struct {
	// Calm holds fault-free windows until there are enough.
	Calm []timeline.Signature `cbor:"calm"`
	Done bool                 `cbor:"done"`
}

// NewAtlas returns an atlas that has met nothing.
func NewAtlas() *Atlas { return &Atlas{Kinds: newKinds(), States: NewStates()} }

// Parts are the atlas's parts of a checkpoint.
func (a *Atlas) Parts() []checkpoint.Part {
	return []checkpoint.Part{a.States.Part(), checkpoint.Value("calibration", 1, &a.calibration), a.Kinds.part(), checkpoint.Value("folds", 1, &a.Folds)}
}

// Calibrated reports whether ε has been set from calm windows.
func (a *Atlas) Calibrated() bool { return a.calibration.Done }

func (a *Atlas) calibrateWith(calm timeline.Signature) {
	c := &a.calibration
	if c.Calm = append(c.Calm, calm); len(c.Calm) == CalibrationWindows {
		a.States.index.SetEpsilon(timeline.Calibrate(c.Calm))
		*c = calibration{Done: true}
	}
}
