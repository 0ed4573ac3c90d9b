package engine

import (
	"time"

	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
)

// view is a run as its strategy sees it.
type view struct{ r *Run }

func (v view) ID() string                 { return v.r.s.ID }
func (v view) Setup() *protocol.Setup     { return &v.r.s.Setup }
func (v view) Number() uint64             { return v.r.s.Number }
func (v view) Now() time.Duration         { return v.r.s.Now }
func (v view) Began() time.Duration       { return v.r.s.Began }
func (v view) Horizon() time.Duration     { return v.r.signals.Horizon(v.r.s.Now, v.r.s.Began) }
func (v view) Step() *strategy.Progress   { return &v.r.steps.Current }
func (v view) Pending() *strategy.Pending { return v.r.steps.Pending }
func (v view) LastTrigger() int64         { return v.r.steps.LastTrigger }
func (v view) Faults() strategy.Faults    { return v.r.faults }
func (v view) Judge() strategy.Judge      { return v.r.judge }
func (v view) Kinds() *signal.Kinds       { return &v.r.campaign.atlas.Kinds }
func (v view) Calibrated() bool           { return v.r.campaign.atlas.Calibrated() }

func (v view) Free() bool {
	_, busy := v.r.faults.Busy()
	return !busy && v.r.steps.Current.Phase != strategy.Proposed
}
