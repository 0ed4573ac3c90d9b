package hunt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/experiment/load"
	"qnemesis/internal/experiment/wrapped"
)

const (
	// statusEvery is the time between lines of progress, and the span over which the load is judged.
	statusEvery = 30 * time.Second
	// clockEvery bounds the wall time that a hunt forgets when it is killed.
	clockEvery = 5 * time.Second
)

// ErrInterrupted comes with the summary of a hunt whose context ended.
var ErrInterrupted = errors.New("interrupted; the same command resumes the hunt")

type hunt struct {
	Plan
	journal journal
	began   time.Time
	// before has the totals from when the hunt last stopped.
	before entry

	// mu guards the rest, and Progress. changed tells of an execution's end, and of the hunt's.
	mu      sync.Mutex
	changed *sync.Cond
	tally   tally
	// executions counts those started, and running those whose command is alive.
	executions, running int
	// expected counts the attempts that are under way.
	expected int
	// failed is why no more can start.
	failed error
	said   map[string]bool
}

// Run hunts until the plan's limits, and waits for the runs under way. A hunt that began has a summary, even with an error.
func Run(ctx context.Context, plan Plan) (*Summary, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	h, err := open(ctx, plan)
	if err != nil {
		return nil, err
	}
	defer h.journal.file.Close()
	starting, stop := context.WithCancel(ctx)
	defer stop()
	if h.Duration > 0 {
		defer time.AfterFunc(h.Duration-h.wall(), stop).Stop()
	}
	var workers, ticking sync.WaitGroup
	for number := range h.Workers {
		workers.Go(func() { h.work(ctx, starting, stop, number) })
	}
	done := make(chan struct{})
	ticking.Go(func() { h.keepTime(ctx, starting, done) })
	workers.Wait()
	close(done)
	ticking.Wait()
	return h.conclude(ctx)
}

func open(ctx context.Context, plan Plan) (*hunt, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	test := fmt.Sprintf("%q %q %q", folder, plan.Args, plan.Vary)
	if plan.BuiltIn {
		test = fmt.Sprintf("%q %q", plan.Args[1:], plan.Vary)
	}
	plan.Campaign = cmp.Or(plan.Campaign, fmt.Sprintf("hunt-%.4x", sha256.Sum256([]byte(test))))
	key := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, test, plan.Campaign, plan.Strategy, plan.Remote)))
	h := &hunt{Plan: plan, began: time.Now(), said: map[string]bool{}, tally: newTally(plan)}
	h.changed = sync.NewCond(&h.mu)
	var entries []entry
	if h.journal, entries, err = openJournal(filepath.Join(plan.Data, "hunts"), key); err != nil {
		return nil, err
	}
	if err := h.resume(ctx, entries); err != nil {
		return nil, errors.Join(err, h.journal.file.Close())
	}
	return h, nil
}

// resume adds up an unfinished hunt's entries, and closes the runs that were open when it was killed.
func (h *hunt) resume(ctx context.Context, entries []entry) error {
	afresh := h.Fresh || len(entries) == 0 || entries[len(entries)-1].Over
	open := map[string]record{}
	for _, e := range entries {
		if e.Started != nil {
			open[e.Started.Run] = *e.Started
		} else if e.Ended != nil {
			delete(open, e.Ended.Run)
		}
		if afresh {
			continue
		}
		if h.before, h.executions = e, e.Executions; e.Ended != nil {
			h.tally.add(*e.Ended, e.Wall)
		}
	}
	for _, run := range slices.Sorted(maps.Keys(open)) {
		doc, err := h.Server.Finish(ctx, run, wrapped.Abandoned("the run was interrupted: its hunt was killed"))
		if err != nil {
			h.say("run %s couldn't be closed: %v", run, err)
		} else if !afresh {
			h.record(open[run].of(wrapped.Attempt{Document: doc, Interrupted: doc.Valid.Name() == "unknown"}))
		}
	}
	if afresh {
		h.say("hunting in campaign %s, on %s", h.Campaign, plural(h.Workers, "worker"))
		return h.journal.file.Truncate(0)
	}
	// What broke a variant may have been mended since.
	for _, v := range h.tally.variants {
		v.started, v.failures, v.alike = v.runs+v.errors, 0, 0
	}
	h.say("resuming campaign %s after %s (--fresh starts the count again)", h.Campaign, plural(h.tally.Runs, "run"))
	return h.failed
}

func (h *hunt) wall() time.Duration { return h.before.Wall + time.Since(h.began) }

func (h *hunt) use() load.Use { return h.before.CPU.Plus(h.Meter.Read()) }

func (h *hunt) say(format string, args ...any) {
	fmt.Fprintf(h.Progress, "%8v  %s\n", seconds(h.wall()), fmt.Sprintf(format, args...))
}

// sayOnce says the first thing on a topic.
func (h *hunt) sayOnce(topic, format string, args ...any) {
	if !h.said[topic] {
		h.said[topic] = true
		h.say(format, args...)
	}
}

func (h *hunt) write(e entry) {
	e.Wall, e.CPU, e.Executions = h.wall(), h.use(), h.executions
	if err := h.journal.write(e); err != nil {
		h.failed = cmp.Or(h.failed, fmt.Errorf("saving the hunt: %w", err))
	}
}

// record counts an attempt, and says whether to keep its files.
func (h *hunt) record(r record) (keep bool) {
	r.Reach = r.Reach.beyond(h.tally.Reach)
	h.write(entry{Ended: &r})
	news := h.tally.add(r, h.wall())
	for _, f := range news.findings {
		h.say("new finding %s: %s", strings.TrimSpace(f.ID+" "+r.Variant), f.Explanation)
	}
	if news.failure != nil {
		h.say("error: %s (see %s)", news.failure.Message, r.Log)
	}
	return news.keep
}

// keepTime reports and saves the hunt's progress until it is done.
func (h *hunt) keepTime(ctx, starting context.Context, done <-chan struct{}) {
	clock, status, last := time.Tick(clockEvery), time.Tick(statusEvery), h.Meter.Read()
	for ending := starting.Done(); ; {
		var chore func()
		select {
		case <-done:
			return
		case <-clock:
			chore = func() { h.write(entry{}) }
		case <-status:
			now := h.Meter.Read()
			use := now.Since(last)
			last, chore = now, func() { h.sayStatus(use) }
		case <-ending:
			ending, chore = nil, func() { h.sayEnding(ctx) }
		}
		h.mu.Lock()
		chore()
		h.changed.Broadcast()
		h.mu.Unlock()
	}
}

func (h *hunt) sayStatus(use load.Use) {
	t, cpu := &h.tally, ""
	if use.Known() {
		cpu = fmt.Sprintf(", cpu %.0f%%", 100*use.Share())
	}
	h.say("%s, %s, %s, %s, %v of test time%s", plural(t.Runs, "run"), plural(len(t.Findings), "finding"),
		plural(t.Errors, "error"), plural(t.NewStates, "new state"), seconds(t.TestTime), cpu)
	// Workers that all start together are briefly a burden on any machine.
	if use.Overloaded() && !h.Virtual && time.Since(h.began) > statusEvery*3/2 {
		h.sayOnce("load", "%s", use.Warning(h.Workers, "--workers"))
	}
}

func (h *hunt) sayEnding(ctx context.Context) {
	if h.running > 0 && ctx.Err() != nil {
		h.say("stopping %s", plural(h.running, "test"))
	} else if h.running > 0 {
		h.say("starting no more; waiting for %s (Ctrl-C stops them)", plural(h.running, "test"))
	}
}

func (h *hunt) conclude(ctx context.Context) (*Summary, error) {
	if ctx.Err() != nil {
		h.failed = ErrInterrupted
	} else if h.tally.Runs == 0 && len(h.tally.Findings) == 0 {
		h.failed = cmp.Or(h.failed, errors.New("no run reached its checker"))
	}
	// A hunt that a full disk or a lost server stopped is worth resuming.
	h.write(entry{Over: h.failed == nil || h.tally.Runs == 0 && ctx.Err() == nil})
	summary := h.tally.summarise(h.wall(), h.use())
	if h.failed != nil {
		summary.Stopped = h.failed.Error()
	}
	return summary, h.failed
}

// chance is an execution's own, so that a resumed hunt repeats no seed.
func (h *hunt) chance(execution int) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendln(nil, h.Seed, execution))))
}
