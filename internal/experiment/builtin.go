package experiment

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/target"
	"qnemesis/internal/target/etcd"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

// Builtin is a target that drives the engine in this process. A trial is one run of the whole budget, or several short ones.
type Builtin struct {
	// Bugs are those that can be switched on.
	Bugs []Bug
	// RunLength, if it is set, divides a trial into runs of that length, each on a fresh cluster.
	RunLength time.Duration
	name      string
	virtual   bool
	configure func(options target.Options, bug string, arm Arm) (system, runFunc)
}

type system interface {
	Validate() error
	Setup() nemesis.Setup
}

type runFunc func(context.Context, target.Chooser) (target.Result, error)

// Sim is the simulated cluster. Each trial sets the configuration's Options and Bug.
func Sim(base sim.Config) *Builtin {
	return &Builtin{
		virtual: true,
		Bugs:    collect(sim.Bugs(), func(b sim.Bug) Bug { return Bug{Name: b.Name, Class: string(b.Class), HeldOut: b.HeldOut} }),
		name: fmt.Sprintf("the simulated cluster (observing %s, %d useless faults, %d noisy kinds of event)",
			cmp.Or(base.Observe, sim.Functions), base.UselessFaults, base.NoisyKinds),
		configure: func(options target.Options, bug string, arm Arm) (system, runFunc) {
			config := base
			config.Options, config.Bug = options, bug
			if arm.NoAgent || options.StopAtFinding && !arm.readsEvents() {
				config.Observe = sim.None
			}
			return config, func(ctx context.Context, c target.Chooser) (target.Result, error) { return sim.Run(ctx, config, c) }
		},
	}
}

// Etcd is real etcd in the lab, observed by the given qnemesis executable as its agent.
func Etcd(agent string) *Builtin {
	return &Builtin{
		Bugs: []Bug{{Name: etcd.StaleReads}},
		name: "etcd in the lab",
		configure: func(options target.Options, bug string, _ Arm) (system, runFunc) {
			config := etcd.Config{Options: options, Bug: bug, Agent: agent}
			return config, func(ctx context.Context, c target.Chooser) (target.Result, error) { return etcd.Run(ctx, config, c) }
		},
	}
}

func (b *Builtin) String() string {
	if b.RunLength > 0 {
		return fmt.Sprintf("%s, in runs of %v", b.name, b.RunLength)
	}
	return b.name
}

func (b *Builtin) switchable() bool { return true }

func (b *Builtin) givesAgents(arm Arm) bool { return !arm.NoAgent }

func (b *Builtin) check(p Plan) error {
	if i := slices.IndexFunc(p.Arms, func(arm Arm) bool { return arm.Workers > 0 || arm.NoAgent }); i >= 0 && !b.virtual {
		return fmt.Errorf("%s needs the simulated cluster", p.Arms[i].Name)
	}
	if b.RunLength < 0 || b.RunLength > 0 && (b.RunLength < time.Second || slices.ContainsFunc(p.Arms, func(arm Arm) bool { return arm.Workers > 0 })) {
		return errors.New("a run lasts at least a second, and the workers of a strategy such as adaptive-x8 make one run each")
	}
	config, _ := b.configure(target.Options{Duration: p.Hunt.Duration}, NoBug, Arm{})
	return config.Validate()
}

// run tries a real system again after a failure. The simulated one would only fail in the same way.
func (b *Builtin) run(ctx context.Context, t trial, learned []byte) (outcome, error) {
	var failures []string
	for {
		o, err := b.attempt(ctx, t, learned)
		if err != nil {
			failures = append(failures, headline(err))
		}
		if o.Failures = failures; err == nil || ctx.Err() != nil || b.virtual || len(failures) == mostAttempts {
			return o, err
		}
	}
}

func (b *Builtin) attempt(ctx context.Context, t trial, learned []byte) (outcome, error) {
	if t.Arm.Workers > 0 {
		return b.runCrew(ctx, t, learned)
	}
	campaign, err := campaignFor(t, learned)
	if err != nil {
		return outcome{}, err
	}
	var o outcome
	for spent := time.Duration(0); spent < t.Budget && (t.Purpose != hunt || !o.found()); {
		own := t
		if b.RunLength > 0 {
			own.Seed, own.Budget = deriveSeed(fmt.Sprintln(t.Seed, spent)), min(b.RunLength, t.Budget-spent)
		}
		latest, err := b.runOnce(ctx, campaign, own)
		if err != nil {
			return outcome{}, err
		}
		if o.Runs = append(o.Runs, latest.Runs...); latest.found() && !o.found() {
			o.Finding, o.Time = latest.Finding, spent+min(latest.Time, own.Budget)
		}
		spent += own.Budget
	}
	if t.Purpose == warmUp {
		var learned bytes.Buffer
		err = campaign.Save(&learned)
		o.Learned = learned.Bytes()
	}
	return o, err
}

func (b *Builtin) runOnce(ctx context.Context, campaign *nemesis.Campaign, t trial) (outcome, error) {
	run, runSystem, err := b.start(campaign, string(t.Purpose), t)
	if err != nil {
		return outcome{}, err
	}
	result, err := runSystem(ctx, run)
	if err == nil {
		err = run.Finish(result.Verdict())
	}
	return outcomeOf(t, result, run), err
}

func campaignFor(t trial, learned []byte) (*nemesis.Campaign, error) {
	if t.WarmUp != nil {
		return nemesis.LoadCampaign(bytes.NewReader(learned))
	}
	return nemesis.NewCampaign(t.Arm.Strategy)
}

func (b *Builtin) start(campaign *nemesis.Campaign, id string, t trial) (*nemesis.Run, runFunc, error) {
	config, runSystem := b.configure(target.Options{
		Strategy: t.Arm.Strategy, Seed: t.Seed, Duration: t.Budget, FaultRate: t.FaultRate, StopAtFinding: t.Purpose == hunt,
	}, t.Bug, t.Arm)
	setup := config.Setup()
	setup.Without = t.Arm.Without
	run, err := campaign.Start(id, setup)
	return run, runSystem, err
}

// outcomeOf lets only the target's checker and crashes find a bug, while on
// the correct system anything that the engine reports is a false alarm too.
func outcomeOf(t trial, result target.Result, run *nemesis.Run) outcome {
	var windows []nemesis.Window
	if t.Purpose == survey {
		windows = run.Drain().Windows
	}
	doc := run.Document()
	o := outcome{Runs: []runRecord{recordOf(doc, windows)}}
	if finding := result.Finding; finding != nil {
		headline, _, _ := strings.Cut(finding.Evidence, "\n")
		o.Finding, o.Time = cmp.Or(headline, string(finding.Kind)), finding.Time
	} else if t.Bug == NoBug && len(doc.Findings) > 0 {
		o.Finding, o.Time = doc.Findings[0].Signature, doc.Findings[0].Time
	}
	return o
}
