// Package analyze measures a saved Jepsen history as the server would have
// measured the live test, and says what its faults did.
//
// A history is read twice, and never held in memory: once to learn the test's
// nodes and faults, and once through the engine. No checker is run, so the
// verdict is the one that Jepsen saved, if any.
package analyze

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// Options say what to read. All but Path are worked out if they are left empty.
type Options struct {
	// Path is a history, a store folder, or "-" for Stdin.
	Path  string
	Stdin io.Reader
	// Run is the id to give the run.
	Run string
	// Results is the path of the checker's results.edn.
	Results     string
	Nodes       []string
	Concurrency int
	// Healing names ops that heal, beyond those known by their names.
	Healing []string
	// Began is when the history's time 0 was, by the clock of the nodes' logs.
	Began time.Time
}

// Result is a saved history as a run.
type Result struct {
	nemesis.Document
	Analysis Analysis        `json:"analysis"`
	Setup    nemesis.Setup   `json:"-"`
	Records  nemesis.Records `json:"-"`
}

// Analysis is what a Result has beyond a run's document.
type Analysis struct {
	History string `json:"history"`
	Format  Format `json:"format"`
	// Timed is false for a history without times, whose ops are spaced UntimedGap apart.
	Timed       bool     `json:"timed?"`
	Concurrency int      `json:"concurrency"`
	Logs        []string `json:"logs"`
	// Effects has an entry for each kind of fault, and Calm covers the time under none.
	Effects []Effect `json:"effects"`
	Calm    Effect   `json:"calm"`
	Novelty Novelty  `json:"novelty"`
}

// UntimedGap is the time between the ops of a history that has no times.
const UntimedGap = 10 * time.Millisecond

// Analyze reads a history. A broken one is an error that gives the line and
// the cause; one that is only cut off is used, with a warning.
func Analyze(ctx context.Context, options Options) (Result, error) {
	files, err := locate(ctx, options)
	if err != nil {
		return Result{}, err
	}
	defer files.close()
	a := &analysis{Options: options, files: files}
	if err := a.prepare(ctx); err != nil {
		return Result{}, err
	}
	return a.replay(ctx)
}

type analysis struct {
	Options
	files    files
	survey   *survey
	header   logHeader
	meanings meanings
	setup    nemesis.Setup
	verdict  nemesis.Verdict
	warnings warnings
}

type warnings []string

func (w *warnings) add(format string, args ...any) { *w = append(*w, fmt.Sprintf(format, args...)) }

// prepare takes the first pass.
func (a *analysis) prepare(ctx context.Context) (err error) {
	a.survey = newSurvey()
	read, err := a.files.history.eachOp(ctx, a.survey.add)
	if err != nil {
		return err
	}
	if read.cutOff != nil {
		a.warnings.add("the history is cut off: %v; the rest is used", read.cutOff)
	}
	a.header, a.files.history.format = read.header, read.format
	if a.files.jepsenLog != "" && read.format != Log {
		if a.header, err = readLogHeader(a.files.jepsenLog); err != nil {
			a.warnings.add("%v", err)
		}
	}
	a.survey.warn(&a.warnings)
	a.header.clock.warn(&a.warnings)
	a.meanings = classify(a.survey, a.Healing)
	a.setup = a.inferSetup()
	return a.findVerdict()
}

func (a *analysis) findVerdict() (err error) {
	path := cmp.Or(a.Results, a.files.results)
	a.verdict = verdictOf(a.header.verdict.verdict(), a.files.history.name)
	if path != "" {
		a.verdict, err = readVerdict(path)
	}
	switch {
	case err != nil && a.Results != "":
		return err
	case err != nil:
		a.warnings.add("no verdict: %v", err)
	case a.verdict.Valid.IsZero():
		a.warnings.add("no verdict: analyze runs no checker, and was given no results.edn")
	}
	if a.verdict.Valid.IsZero() {
		a.verdict.Valid = unknown
	}
	a.verdict.Store = a.files.folder
	return nil
}

// replay takes the second pass.
func (a *analysis) replay(ctx context.Context) (Result, error) {
	campaign, err := nemesis.NewCampaign(nemesis.Jepsen)
	if err != nil {
		return Result{}, err
	}
	run, err := campaign.Start(a.Run, a.setup)
	if err != nil {
		return Result{}, err
	}
	logs, err := a.openNodeLogs(ctx)
	if err != nil {
		return Result{}, err
	}
	defer logs.close()
	f := &feeder{run: run, logs: logs, ledger: newLedger(a.meanings), survey: a.survey}
	if _, err := a.files.history.eachOp(ctx, f.add); err != nil {
		return Result{}, err
	}
	if err := errors.Join(f.flush(), logs.feed(run, f.now, true)); err != nil {
		return Result{}, err
	}
	a.verdict.Warnings = a.warnings
	if err := run.Finish(a.verdict); err != nil {
		return Result{}, err
	}
	f.drain()
	result := Result{Document: run.Document(), Setup: a.setup, Records: f.records, Analysis: Analysis{
		History: a.files.history.name, Format: a.files.history.format, Timed: a.survey.timed(),
		Concurrency: a.setup.Concurrency, Logs: logs.paths(),
	}}
	result.Analysis.Effects, result.Analysis.Calm = f.ledger.close(f.now, f.records.Windows)
	result.Analysis.Novelty = noveltyOf(f.records, f.now)
	if !a.survey.timed() {
		result.Duration, result.FaultsPerMinute = 0, 0
	}
	return result, nil
}

// feeder gives the engine the history in batches, each after the log lines up to its end.
type feeder struct {
	run     *nemesis.Run
	logs    nodeLogs
	ledger  *ledger
	survey  *survey
	batch   []edn.Op
	count   int64
	now     time.Duration
	records nemesis.Records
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
		f.ledger.clients.Count(op.Type)
	}
	if op.Process != edn.Nemesis && len(f.batch) < batchOps {
		return nil
	}
	// A nemesis op ends its batch, so that the ledger sees its step before any later op.
	known := len(f.records.Steps)
	err := f.flush()
	if op.Process == edn.Nemesis {
		f.ledger.nemesisOp(f.now, f.records.Steps[known:])
	}
	return err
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
	f.records.Windows = append(f.records.Windows, records.Windows...)
	f.records.Traces = append(f.records.Traces, records.Traces...)
}
