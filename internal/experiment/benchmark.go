package experiment

import (
	"context"
	"regexp"
	"slices"
	"time"
)

// Benchmark is a target made of known bugs, each in a Jepsen command of its own. A trial is timed in
// test time, to the end of the first run that shows its bug. Around's own Args are only the program.
type Benchmark struct {
	Around
	// Known has the bugs, by name.
	Known map[string]KnownBug
	// RunLength is the commands' time limit.
	RunLength time.Duration
	// Agent is the flags that add agents to a command. Only the strategies that read events get them.
	Agent []string
}

// KnownBug is how to look for a bug.
type KnownBug struct {
	// Affected is the command that has the bug. Pilots run Fixed, so that they learn nothing of it.
	Affected, Fixed []string
	// Signature matches the findings that are this bug.
	Signature *regexp.Regexp
}

// String leaves the commands to each bug's System, so that a bug's trials are reused whichever others are chosen.
func (b *Benchmark) String() string { return "the benchmark, in test time" }

func (b *Benchmark) givesAgents(arm Arm) bool { return arm.readsEvents() }

func (b *Benchmark) check(p Plan) error {
	p.Arms = collect(p.Arms, func(arm Arm) Arm {
		arm.NoAgent = false // which another command can't arrange
		return arm
	})
	return b.Around.check(p)
}

func (b *Benchmark) run(ctx context.Context, t trial, _ []byte) (outcome, error) {
	bug := b.Known[t.Bug]
	args := bug.Affected
	if t.Purpose == pilot {
		args = bug.Fixed
	}
	if b.givesAgents(t.Arm) {
		args = slices.Concat(args, b.Agent)
	}
	return b.follow(ctx, args, course{trial: t, signature: bug.Signature, runLength: b.RunLength})
}
