package mallory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/results"
	"qnemesis/nemesis"
)

const (
	resultsFile     = "results.edn"
	maxResultsBytes = 64 << 20
	resultsPoll     = 250 * time.Millisecond
	checkerTimeout  = time.Hour
)

var (
	unknown = results.Verdict{Valid: edn.Keyword("unknown")}

	errNoResults = errors.New("the checker wrote no " + resultsFile + " while the server waited")
)

// verdictWait is a wait for a checker, which starts only after /test/end.
type verdictWait struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// stop takes a last look, and returns once the run is finished.
func (w *verdictWait) stop() {
	w.cancel()
	<-w.done
}

// awaitVerdict returns nil if there is nothing to wait for, and the run is finished already.
func (t *test) awaitVerdict() *verdictWait {
	if !t.historyWhole {
		t.finish(unknown, "no verdict: the test ended in an error")
		return nil
	}
	if folder, err := os.Stat(t.store); err != nil || !folder.IsDir() || !filepath.IsAbs(t.store) {
		t.finish(unknown, "no verdict: Mallory's fork sends none, and the server can't see the test's store folder")
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkerTimeout)
	wait := &verdictWait{cancel, make(chan struct{})}
	go func() {
		defer close(wait.done)
		defer cancel()
		if checked, err := watchResults(ctx, filepath.Join(t.store, resultsFile)); err != nil {
			t.finish(unknown, "no verdict: "+err.Error())
		} else {
			t.finish(checked)
		}
	}()
	return wait
}

func watchResults(ctx context.Context, file string) (results.Verdict, error) {
	for {
		last := ctx.Err() != nil
		checked, err := readVerdict(file)
		if last || !errors.Is(err, errNoResults) {
			return checked, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(resultsPoll):
		}
	}
}

// readVerdict gives away nothing of the file in its errors, since the client chose the path.
func readVerdict(file string) (results.Verdict, error) {
	unreadable := errors.New("the server can't read a :valid? in " + resultsFile)
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.Size() == 0:
		return unknown, errNoResults
	case err != nil, !info.Mode().IsRegular(), info.Size() > maxResultsBytes:
		return unknown, unreadable
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return unknown, unreadable
	}
	checked, err := results.Parse(text)
	switch {
	case errors.Is(err, edn.ErrTruncated):
		return unknown, errNoResults
	case errors.Is(err, results.ErrRepeated):
		return unknown, fmt.Errorf("%s: %w", resultsFile, err)
	case err != nil:
		return unknown, unreadable
	}
	return checked, nil
}

// finish passes on the names of checkers, anomalies and ops, but for the same reason no line of a log.
func (t *test) finish(checked results.Verdict, warnings ...string) {
	verdict := nemesis.Verdict{
		Valid: checked.Valid, Summary: checked.Summary, NeverSucceeded: checked.NeverSucceeded,
		Store: t.store, Warnings: append(warnings, t.warnings...),
	}
	if t.lostOps > 0 {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("%d ops were refused, and are missing from the run", t.lostOps))
	}
	if checked.Valid.Name() == "false" {
		verdict.Evidence = "see " + filepath.Join(t.store, resultsFile)
	}
	if err := t.runs.Finish(t.run, verdict); err != nil {
		t.log.WithError(err).Error("the run could not be finished")
	}
}
