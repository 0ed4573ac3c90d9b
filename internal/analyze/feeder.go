package analyze

import (
	"errors"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// feeder gives the engine the history in batches, each after the log lines up to its end.
type feeder struct {
	run     *nemesis.Run
	logs    nodeLogs
	survey  *survey
	batch   []edn.Op
	count   int64
	now     time.Duration
	records nemesis.Records
	// clients are the ops since the last of the stretches.
	clients   nemesis.ByType
	stretches []stretch
}

func (f *feeder) add(op edn.Op) error {
	const batchOps = 1024
	switch {
	case !f.survey.timed():
		op.Time = time.Duration(f.count) * UntimedGap
	case op.Time == edn.Absent:
		op.Time = f.now
	default:
		op.Time -= f.survey.zero()
	}
	if op.Process == edn.OtherProcess && len(f.survey.processes) == 0 {
		op.Process = 0
	}
	f.count++
	f.now = max(f.now, op.Time)
	f.batch = append(f.batch, op)
	if op.Process >= 0 {
		f.clients.Count(op.Type)
	}
	if op.Process != edn.Nemesis && len(f.batch) < batchOps {
		return nil
	}
	// A nemesis op ends its batch, so that its step is known before any later op.
	known := len(f.records.Steps)
	err := f.flush()
	if op.Process == edn.Nemesis {
		f.endStretch(known)
	}
	return err
}

func (f *feeder) endStretch(knownSteps int) {
	f.stretches = append(f.stretches, stretch{f.now, f.clients, knownSteps, len(f.records.Steps)})
	f.clients = nemesis.ByType{}
}

func (f *feeder) flush() error {
	err := errors.Join(f.logs.feed(f.run, f.now, false), f.run.AddOps(nemesis.Unnumbered, f.batch))
	f.batch = f.batch[:0]
	f.drain()
	return err
}

func (f *feeder) drain() {
	records := f.run.Drain()
	for _, step := range records.Steps {
		step.Why = "from the saved history"
		f.records.Steps = append(f.records.Steps, step)
	}
	for _, revised := range records.Revised {
		if at, found := slices.BinarySearchFunc(f.records.Steps, revised.Number, func(step nemesis.Step, number int) int { return step.Number - number }); found {
			revised.Why = f.records.Steps[at].Why
			f.records.Steps[at] = revised
		}
	}
	f.records.Windows = append(f.records.Windows, records.Windows...)
	f.records.Traces = append(f.records.Traces, records.Traces...)
}
