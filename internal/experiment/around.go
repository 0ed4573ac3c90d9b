package experiment

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// campaignPrefix starts the name of each trial's campaign.
const campaignPrefix = "compare "

// AnyFinding is the one bug of a command: whatever its test finds.
var AnyFinding = Bug{Name: "any finding"}

// Around is a target made of a Jepsen command. A trial executes it again and again in
// one fresh campaign, and is timed by the wall clock to the verdict of the first run with a finding.
type Around struct {
	wrapped.Command
	// store is the server's data.
	store *store.Store
	// busy has the numbers of the workers that are in a trial.
	busy sync.Map
}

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

// givesAgents is the same for every arm, as they all run one command.
func (a *Around) givesAgents(Arm) bool { return true }

func (a *Around) check(p Plan) error {
	if i := slices.IndexFunc(p.Arms, func(arm Arm) bool { return arm.Warm || arm.NoAgent || arm.Workers > 0 || len(arm.Without) > 0 }); i >= 0 {
		return fmt.Errorf("%s needs a built-in target; around a command the strategies are %v", p.Arms[i].Name, nemesis.Strategies())
	}
	_, err := exec.LookPath(wrapped.Settings{}.Fill(a.Args)[0])
	return err
}

// Use gives the command its server, and finishes there the runs of a comparison that was killed. No other may be using it.
func (a *Around) Use(ctx context.Context, server *wrapped.Server, data *store.Store) error {
	a.Server, a.store = server, data
	runs, err := data.Runs()
	for _, run := range runs {
		if run.Served && !run.Finished && strings.HasPrefix(run.Campaign.Name, campaignPrefix) {
			// A damaged run must not stop the comparison.
			if _, err := a.Server.Client.Run(run.ID).Finish(ctx, wrapped.Abandoned("the run was interrupted: its comparison was killed")); ctx.Err() != nil {
				return err
			}
		}
	}
	return err
}

// takeWorker returns the lowest number that no other trial has.
func (a *Around) takeWorker() (worker int) {
	for ; ; worker++ {
		if _, taken := a.busy.LoadOrStore(worker, true); !taken {
			return worker
		}
	}
}

func (a *Around) run(ctx context.Context, t trial, _ []byte) (outcome, error) {
	return a.follow(ctx, a.Args, course{trial: t})
}

// follow executes a command until the course is over.
func (a *Around) follow(ctx context.Context, args []string, c course) (outcome, error) {
	t, command := c.trial, a.Command
	command.Args = args
	// A trial that was interrupted starts again under a new name, and so with nothing learned.
	settings := wrapped.Settings{
		Campaign: fmt.Sprintf("%s%s %s %d %s", campaignPrefix, t.Arm.Name, t.Purpose, t.Number, store.NewRunID()),
		Strategy: t.Arm.Strategy, FaultRate: t.FaultRate, Worker: a.takeWorker(),
	}
	defer a.busy.Delete(settings.Worker)
	c.store, c.began = a.store, time.Now()
	for execution := 0; !c.over(); execution++ {
		settings.Seed = deriveSeed(fmt.Sprintln(t.Seed, execution))
		if err := cmp.Or(command.Execute(ctx, settings, wrapped.Watcher{Ended: c.note, Enough: c.over}), ctx.Err()); err != nil {
			return c.outcome, err
		}
	}
	return c.outcome, c.lost
}

// course is a trial around a command, so far.
type course struct {
	trial
	outcome
	// signature, if it is set, is the only finding that counts.
	signature *regexp.Regexp
	// runLength, if it is set, makes the clock that of test time: each run counts for that, or less if it was cut short.
	runLength time.Duration

	store *store.Store
	began time.Time
	// excused is the time that runs which died spent on anything but testing.
	excused, elapsed time.Duration
	failedInARow     int
	lost             error
}

func (c *course) over() bool {
	return c.lost != nil || len(c.Runs) > 0 && c.elapsed >= c.Budget || c.found() && c.Purpose == hunt
}

func (c *course) note(attempt wrapped.Attempt) {
	if c.over() {
		return
	}
	doc := attempt.Document
	if attempt.Failure != nil {
		c.Failures = append(c.Failures, attempt.Failure.Message())
		// Its test time counts, since the campaign learned from it.
		c.excused += max(0, attempt.Ended.Sub(attempt.Began)-doc.Duration)
	}
	switch {
	case c.runLength == 0:
		c.elapsed = attempt.Ended.Sub(c.began) - c.excused
	case attempt.Failure == nil:
		c.elapsed += c.runLength
	default:
		c.elapsed += min(doc.Duration, c.runLength)
	}
	for _, found := range doc.Findings {
		if !c.counts(found) {
			c.Others = append(c.Others, found.Signature)
		}
	}
	find := slices.IndexFunc(doc.Findings, c.counts)
	// A crash that takes the test down with it is still a find, if it is this strategy's.
	if attempt.Failure != nil && (find < 0 || doc.Strategy != c.Arm.Strategy) {
		if c.failedInARow++; c.failedInARow == mostAttempts {
			c.lost = attempt.Failure
		}
		return
	}
	windows, err := c.store.Windows(doc.Run, 0)
	c.Runs, c.failedInARow, c.lost = append(c.Runs, recordOf(doc, windows)), 0, err
	if find >= 0 && !c.found() {
		c.Finding, c.Time = fmt.Sprintf("%s: %s", doc.Findings[find].ID, doc.Findings[find].Summary), c.elapsed
	}
}

func (c *course) counts(found nemesis.Finding) bool {
	return c.signature == nil || c.signature.MatchString(found.Signature)
}
