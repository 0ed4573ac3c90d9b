package experiment

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// AnyFinding is the one bug of a command: whatever its test finds.
var AnyFinding = Bug{Name: "any finding"}

// Around is a target made of a Jepsen command. A trial executes it again and again in
// one fresh campaign, and is timed by the wall clock to the end of the first execution with a finding.
type Around struct{ wrapped.Command }

func (a *Around) String() string {
	words := collect(a.Args, func(arg string) string {
		if arg == "" || strings.ContainsAny(arg, " \t\n\"'`") {
			return strconv.Quote(arg)
		}
		return arg
	})
	// The same words name another test in another folder.
	folder, _ := os.Getwd()
	return fmt.Sprintf("`%s` in %s", strings.Join(words, " "), folder)
}

func (a *Around) switchable() bool { return false }

func (a *Around) check(p Plan) error {
	if i := slices.IndexFunc(p.Arms, func(arm Arm) bool { return arm.Warm || len(arm.Without) > 0 }); i >= 0 {
		return fmt.Errorf("%s needs a built-in target; around a command the strategies are %v", p.Arms[i].Name, nemesis.Strategies())
	}
	_, err := exec.LookPath(a.Args[0])
	return err
}

func (a *Around) run(ctx context.Context, t trial, _ []byte) (o outcome, err error) {
	// A trial that was interrupted starts again under a new name, and so with nothing learned.
	campaign := fmt.Sprintf("compare %s %s %d %s", t.Arm.Name, t.Purpose, t.Number, store.NewRunID())
	began := time.Now()
	for {
		docs, err := a.Run(ctx, wrapped.Settings{
			Campaign: campaign, Strategy: t.Arm.Strategy, FaultRate: t.FaultRate, Seed: deriveSeed(fmt.Sprintln(t.Seed, len(o.Runs))),
		})
		if err != nil {
			return o, err
		}
		elapsed := time.Since(began)
		if err := a.record(&o, docs, elapsed); err != nil {
			return o, err
		}
		if elapsed >= t.Budget || o.found() && t.Purpose == hunt {
			return o, nil
		}
	}
}

func (a *Around) record(o *outcome, docs []nemesis.Document, elapsed time.Duration) error {
	for _, doc := range docs {
		windows, err := a.Store.Windows(doc.Run, 0)
		if err != nil {
			return err
		}
		o.Runs = append(o.Runs, recordOf(doc, windows))
		if len(doc.Findings) > 0 && !o.found() {
			o.Finding, o.Time = fmt.Sprintf("%s: %s", doc.Findings[0].ID, doc.Findings[0].Summary), elapsed
		}
	}
	return nil
}
