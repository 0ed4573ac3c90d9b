package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"qnemesis/internal/client"
	"qnemesis/internal/protocol"
	"qnemesis/internal/store"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// Outcome is the run's document, and what only the target knows.
type Outcome struct {
	nemesis.Document
	Target  string        `json:"target"`
	Bug     string        `json:"bug"`
	History string        `json:"history"`
	Result  target.Result `json:"result"`
}

// Progress begins to show how far a run of some length has come.
type Progress func(length time.Duration) (show func(time.Duration), done func())

// Perform runs the test on a server or, with no connection, on an engine of its own.
// One that fails or is interrupted is still closed, and is never a pass.
func (t Test) Perform(ctx context.Context, data string, connection *client.Client) (Outcome, error) {
	run, err := t.startSession(ctx, connection, data)
	if err != nil {
		return Outcome{}, err
	}
	if t.Progress != nil {
		show, done := t.Progress(t.spec.Duration)
		defer done()
		run.chooser = timedChooser{run.chooser, show}
	}
	outcome := Outcome{Target: t.spec.Target, Bug: t.spec.Bug}
	history, err := t.createFiles(store.RunFolder(data, run.id))
	if err == nil {
		outcome.History = history.Name()
		outcome.Result, err = t.run(ctx, run.chooser, history, filepath.Dir(outcome.History))
		err = errors.Join(err, history.Close())
	}
	if ctx.Err() != nil {
		err = errors.New("the run was interrupted")
	}
	outcome.Result.CutShort(err)
	verdict := outcome.Result.Verdict()
	if outcome.History != "" {
		verdict.Store = filepath.Dir(outcome.History)
	}
	var finishErr error
	outcome.Document, finishErr = run.finish(verdict)
	return outcome, cmp.Or(err, finishErr)
}

// createFiles makes the run's folder, saves its spec there, and opens its history.
func (t Test) createFiles(folder string) (*os.File, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	spec, err := json.MarshalIndent(t.spec, "", "  ")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(folder, store.SpecFile), append(spec, '\n'), 0o640); err != nil {
		return nil, err
	}
	return os.Create(filepath.Join(folder, "history.edn"))
}

type timedChooser struct {
	target.Chooser
	progress func(time.Duration)
}

func (c timedChooser) Next(request nemesis.Request) (nemesis.Decision, error) {
	c.progress(request.Time)
	return c.Chooser.Next(request)
}

func (c timedChooser) Folds(after int64) ([]protocol.Fold, error) {
	return target.Folds(c.Chooser, after)
}
