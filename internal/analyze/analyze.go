// Package analyze measures a saved Jepsen history as the server would have
// measured the live test, and says what its faults did.
//
// A history is read twice, and never held in memory: once to learn the test's
// nodes and faults, and once through the engine. Explaining a failure may take
// a third reading. No checker is run, so the verdict is the one that Jepsen saved, if any.
package analyze

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"qnemesis/internal/fault/naming"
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
	// Healing, Idle and OneShot name ops that heal, only look or leave nothing behind, beyond those known by their names.
	Healing, Idle, OneShot []string
	// Ineffective are the test's own words for a fault that did nothing.
	Ineffective []string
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
	a.meanings = classify(a.survey, naming.Declared{Healing: a.Healing, Idle: a.Idle, OneShot: a.OneShot})
	a.setup = a.inferSetup()
	if err := a.findVerdict(); err != nil {
		return err
	}
	return a.findWitnesses(ctx)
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
	f := &feeder{run: run, logs: logs, survey: a.survey}
	if _, err := a.files.history.eachOp(ctx, f.add); err != nil {
		return Result{}, err
	}
	if err := errors.Join(f.flush(), logs.feed(run, f.now, true)); err != nil {
		return Result{}, err
	}
	if a.verdict.Logs, err = logs.linesAround(a.moments(run.Document().Findings)); err != nil {
		return Result{}, err
	}
	a.verdict.Warnings = a.warnings
	if err := run.Finish(a.verdict); err != nil {
		return Result{}, err
	}
	f.drain()
	f.endStretch(len(f.records.Steps))
	result := Result{Document: run.Document(), Setup: a.setup, Records: f.records, Analysis: Analysis{
		History: a.files.history.name, Format: a.files.history.format, Timed: a.survey.timed(),
		Concurrency: a.setup.Concurrency, Logs: logs.paths(),
	}}
	result.Analysis.Effects, result.Analysis.Calm = effectsOf(a.meanings, f.stretches, f.records)
	result.Analysis.Novelty = noveltyOf(f.records, f.now)
	if !a.survey.timed() {
		result.Duration, result.FaultsPerMinute = 0, 0
	}
	return result, nil
}
