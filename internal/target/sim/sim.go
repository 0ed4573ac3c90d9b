// Package sim is a five-node key-value store on etcd's raft library, run in
// virtual time, with bugs that can be switched on.
//
// The same Config and the same decisions give the same run, whenever the
// chooser asks to be called. Runs share nothing, so they can go in parallel.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"qnemesis/edn"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// Observation is how much of the nodes an observer sees.
type Observation string

// The levels of observation.
const (
	// Functions is all that the agent sees with no settings: functions, file operations, log lines and packets.
	Functions Observation = "functions"
	// Logs is only the log lines; triggers come late and never freeze.
	Logs Observation = "logs"
	// None is no events and no triggers.
	None Observation = "none"
)

// maxExtras bounds Config.UselessFaults and Config.NoisyKinds.
const maxExtras = 1000

// Config describes a run on the simulated cluster.
type Config struct {
	target.Options
	// Bug is the name of one of Bugs; "" and NoBug are the correct store.
	Bug string
	// Observe defaults to Functions.
	Observe Observation
	// UselessFaults adds faults that do nothing to the catalogue.
	UselessFaults int
	// NoisyKinds adds more kinds of event that happen at random, from often to rarely.
	NoisyKinds int
}

// Validate reports what is wrong with the configuration.
func (c Config) Validate() error {
	if _, ok := mistakeNamed(c.Bug); !ok {
		names := []string{NoBug}
		for _, bug := range Bugs() {
			names = append(names, bug.Name)
		}
		return fmt.Errorf("there is no bug %q: choose from %s", c.Bug, strings.Join(names, ", "))
	}
	if !slices.Contains([]Observation{"", Functions, Logs, None}, c.Observe) {
		return fmt.Errorf("can't observe %q: choose from %s, %s, %s", c.Observe, Functions, Logs, None)
	}
	if min(c.UselessFaults, c.NoisyKinds) < 0 || max(c.UselessFaults, c.NoisyKinds) > maxExtras {
		return fmt.Errorf("the numbers of useless faults and of noisy kinds must be from 0 to %d", maxExtras)
	}
	return c.Options.Validate()
}

// Setup is what the chooser must be told before Run. It says nothing of the bug.
func (c Config) Setup() nemesis.Setup {
	setup := c.Options.Setup("sim", slices.Clone(nodeNames[:]), concurrency)
	setup.Healing = []edn.Value{edn.Keyword(target.AddNode)}
	setup.Triggers, setup.After = c.Observe != None, c.Observe != None
	setup.Faults = append(setup.Faults, target.PowerLossFault())
	for i := range min(c.UselessFaults, maxExtras) {
		fault := nemesis.Fault{
			F:      edn.Keyword(fmt.Sprintf("extra-%d", i+1)),
			Values: []edn.Value{edn.Keyword("one"), edn.Keyword("all")},
		}
		if i%2 == 0 {
			fault.Undo = &nemesis.Undo{F: edn.Keyword("stop-" + fault.F.Name())}
		} else {
			setup.OneShot = append(setup.OneShot, fault.F)
		}
		setup.Faults = append(setup.Faults, fault)
	}
	return setup
}

// Run runs the cluster against a chooser that was started with c.Setup(). The
// caller gives the engine the result's Verdict. With an error, such as that of
// a cancelled ctx, the result covers the run up to then.
func Run(ctx context.Context, c Config, chooser target.Chooser) (target.Result, error) {
	if err := c.Validate(); err != nil {
		return target.Result{}, err
	}
	c.Observe = cmp.Or(c.Observe, Functions)
	return newCluster(c, chooser).run(ctx)
}

func (c *cluster) run(ctx context.Context) (target.Result, error) {
	const happeningsPerCheck = 1024
	for n := 0; c.err == nil && !c.over && !c.test.Stopped(); n++ {
		if n%happeningsPerCheck == 0 {
			c.fail(ctx.Err())
		}
		c.step()
	}
	result, err := c.test.Finish()
	if c.err != nil {
		err = c.err
	}
	return result, err
}

// fail ends the run at its first error.
func (c *cluster) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}
