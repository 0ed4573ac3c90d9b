package repro

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"qnemesis/nemesis"
)

// Outcome is what came of one replay.
type Outcome struct {
	// Failed says that it had a finding with the schedule's signature.
	Failed bool
	// Time is that finding's, and Reached counts the ops that had had their turn by then.
	Time    time.Duration
	Reached int
	// Undated says that Time is only the end of the run. Node is the finding's, if it has one.
	Undated bool
	Node    string
	// Played is the ops as they ran, if that is known.
	Played []Op
	// Unarmed says that the test had no agent, so strikes ran at their times.
	Unarmed bool
	// Landings holds, by an op's position, what a node was doing when the op hit it.
	Landings map[int]Event
}

// Replay plays a schedule once.
type Replay func(context.Context, Schedule) (Outcome, error)

// Plan is what to shrink, and how.
type Plan struct {
	Schedule Schedule
	// Found is the finding's outcome under Schedule.
	Found  Outcome
	Test   nemesis.Setup
	Replay Replay
	// Exact says that a schedule and a seed always give the same run, and that replays are cheap.
	Exact bool
	// Workers is how many replays may run at once, where they are not exact.
	Workers int
	// Budget bounds the search. A replay that has begun is allowed to end.
	Budget time.Duration
	// Replays is how many fresh replays follow the search.
	Replays int
	// Kept is told of each better schedule.
	Kept func(Schedule) error
}

// Result is the shortest schedule found, and how well it does.
type Result struct {
	Schedule     Schedule `json:"-"`
	FaultsBefore int      `json:"faults-before"`
	FaultsAfter  int      `json:"faults-after"`
	// Reproduced is how many of the fresh Replays had the finding.
	Reproduced int `json:"reproduced"`
	Replays    int `json:"replays"`
	// OtherSeeds is the same count with a new seed each time, where replays are exact.
	OtherSeeds *int `json:"reproduced-on-other-seeds,omitempty"`
	// Original is how the whole schedule did, where they are not.
	Original *Recurrence `json:"original,omitempty"`
	// Trials counts the replays of the search.
	Trials    int  `json:"trials"`
	OutOfTime bool `json:"out-of-time"`
}

// Shrink looks for the fewest faults that bring a finding back, within the budget. It only
// ever keeps a schedule that the test allows and that it has seen give the finding. What
// it reports of the result comes from fresh replays, which played no part in choosing it.
func Shrink(ctx context.Context, plan Plan) (result Result, err error) {
	random, search := rand.New(rand.NewPCG(uint64(plan.Schedule.Seed), 0)), searchNoisily
	if plan.Workers = max(1, plan.Workers); plan.Exact {
		search, plan.Workers = searchExactly, 1
	}
	result, err = search(ctx, plan, random)
	result.FaultsBefore, result.FaultsAfter, result.Replays = plan.Schedule.Faults(plan.Test), result.Schedule.Faults(plan.Test), plan.Replays
	if err != nil {
		return result, err
	}
	if result.Reproduced, err = failures(ctx, plan, result.Schedule, func() int64 { return result.Schedule.Seed }); err != nil || !plan.Exact {
		return result, err
	}
	others, err := failures(ctx, plan, result.Schedule, func() int64 { return newSeed(random) })
	result.OtherSeeds = &others
	return result, err
}

func failures(ctx context.Context, plan Plan, best Schedule, seed func() int64) (int, error) {
	var n atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(plan.Workers)
	for range plan.Replays {
		candidate := best
		candidate.Seed = seed()
		group.Go(func() error {
			outcome, err := plan.Replay(ctx, candidate)
			if outcome.Failed {
				n.Add(1)
			}
			return err
		})
	}
	err := group.Wait()
	return int(n.Load()), err
}

func newSeed(random *rand.Rand) int64 { return random.Int64N(1_000_000) }
