package repro

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"qnemesis/edn"
	"qnemesis/internal/repro/schedule"
	"qnemesis/nemesis"
)

// numbered is a plan of n faults, each healed before the next, that fails when
// it has all of the needed ones and luck agrees.
func numbered(n int, needed []int, luck func() bool) Plan {
	fault := nemesis.Fault{F: edn.Keyword("break"), Undo: &nemesis.Undo{F: edn.Keyword("mend")}}
	plan := Plan{Budget: time.Hour, Replays: 10, Found: Outcome{Failed: true, Reached: 2 * n}}
	for i := range n {
		at, value := time.Duration(i)*time.Second, edn.Int(int64(i))
		fault.Values = append(fault.Values, value)
		plan.Schedule.Ops = append(plan.Schedule.Ops, Op{At: at, F: fault.F, Value: value}, Op{At: at, F: fault.Undo.F})
	}
	plan.Test.Faults = []nemesis.Fault{fault}
	plan.Replay = func(_ context.Context, s Schedule) (Outcome, error) {
		if checked, err := s.Checked(plan.Test); err != nil || len(checked.Ops) != len(s.Ops) {
			return Outcome{}, errors.Join(errors.New("not allowed, or not healed"), err)
		}
		missing := func(i int) bool {
			return !slices.ContainsFunc(s.Ops, func(op Op) bool { return op.Value.Text == fault.Values[i].Text })
		}
		return Outcome{Failed: !slices.ContainsFunc(needed, missing) && luck(), Reached: len(s.Ops)}, nil
	}
	return plan
}

func always() bool { return true }

func TestOnlyTheNeededFaultsAreLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 12).Draw(t, "faults")
		needed := rapid.SliceOfNDistinct(rapid.IntRange(0, n-1), 0, min(n, 3), rapid.ID).Draw(t, "needed")
		plan := numbered(n, needed, always)
		plan.Exact = rapid.Bool().Draw(t, "exact")
		r, err := Shrink(context.Background(), plan)
		if err != nil || r.FaultsBefore != n || r.FaultsAfter != len(needed) || r.Reproduced != 10 {
			t.Fatalf("%v: %+v", err, r)
		}
	})
}

func TestAFailureThatOnlySometimesRecursIsShrunkAndSaidToBeSo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	plan := numbered(20, []int{4, 15}, func() bool { return random.IntN(2) == 0 })
	plan.Replays = 100
	r, err := Shrink(t.Context(), plan)
	if err != nil || r.FaultsAfter != 2 || r.Reproduced < 30 || r.Reproduced > 70 {
		t.Errorf("%v: %+v", err, r)
	}
}

func TestAFaultThatLandedWellByLuckBecomesAStrike(t *testing.T) {
	const lucky = 20
	plan, event := numbered(40, []int{lucky}, always), Event{Kind: "narrow"}
	plan.Schedule.Until = time.Minute
	recorded, replay := plan.Schedule.String(), plan.Replay
	plan.Exact, plan.Replay = true, func(ctx context.Context, s Schedule) (Outcome, error) {
		outcome, err := replay(ctx, s)
		if s.String() == recorded {
			outcome.Landings = map[int]Event{2 * lucky: event}
		} else if !slices.ContainsFunc(s.Ops, func(op Op) bool { return op.On != nil }) {
			outcome.Failed = false
		}
		return outcome, err
	}
	r, err := Shrink(t.Context(), plan)
	if err != nil || r.FaultsAfter != 1 || *r.Schedule.Ops[0].On != event {
		t.Errorf("%v: %+v", err, r)
	}
}

func TestHealingThatWentOnAfterTheFindingIsNotReplayed(t *testing.T) {
	offered := func(f string, at time.Duration) Op {
		return Op{At: at * time.Second, F: edn.Keyword(f), Offered: true, Heals: f == "grow"}
	}
	plan := Plan{Budget: time.Hour, Found: Outcome{Failed: true, Time: 3 * time.Second, Reached: 3}}
	plan.Schedule.Ops = []Op{offered("corrupt", 1), offered("shrink", 3), offered("grow", 4), offered("grow", 90)}
	plan.Replay = func(_ context.Context, s Schedule) (Outcome, error) {
		return Outcome{Failed: slices.ContainsFunc(s.Ops, func(op Op) bool { return op.F.Name() == "shrink" })}, nil
	}
	if r, err := Shrink(t.Context(), plan); err != nil || len(r.Schedule.Ops) != 2 || !r.Schedule.Ops[1].Heals {
		t.Errorf("%v: got %v, want the fault and one healing", err, r.Schedule.Ops)
	}
}

func TestAStrikeStaysOneThoughTheTestHasNoAgent(t *testing.T) {
	plan := numbered(8, []int{2}, always)
	plan.Schedule.Ops[2*2].On = &Event{Kind: "narrow"}
	replay := plan.Replay
	plan.Replay = func(ctx context.Context, s Schedule) (Outcome, error) {
		outcome, err := replay(ctx, s)
		outcome.Unarmed = true
		return outcome, err
	}
	if r, err := Shrink(t.Context(), plan); err != nil || r.FaultsAfter != 1 || r.Schedule.Ops[0].On == nil {
		t.Errorf("%v: %+v", err, r)
	}
}

func TestOneFailureCountsOnlyIfTheOriginalIsAsRare(t *testing.T) {
	for _, reliable := range []bool{true, false} {
		plan, candidates := numbered(4, nil, always), 0
		plan.Found.Undated = true
		plan.Replay = func(_ context.Context, s Schedule) (Outcome, error) {
			if len(s.Ops) == len(plan.Schedule.Ops) {
				return Outcome{Failed: reliable}, nil
			}
			candidates++
			return Outcome{Failed: candidates == 1}, nil
		}
		if r, err := Shrink(t.Context(), plan); err != nil || (r.FaultsAfter == 4) != reliable || r.Original.Replays != originalReplays {
			t.Errorf("with a reliable original %v: %v: %+v", reliable, err, r)
		}
	}
}

func TestFaultsNearTheFindingAreKeptFirst(t *testing.T) {
	trials := map[bool]int{}
	for seed := range int64(10) {
		for _, undated := range []bool{true, false} {
			plan := numbered(120, []int{30, 31}, always)
			plan.Schedule.Seed, plan.Found.Time, plan.Found.Undated = seed, 31*time.Second, undated
			r, err := Shrink(t.Context(), plan)
			if trials[undated] += r.Trials; err != nil || r.FaultsAfter != 2 {
				t.Fatalf("%v: %+v", err, r)
			}
		}
	}
	if trials[false] >= trials[true] {
		t.Errorf("%d trials with the finding's time, and %d without", trials[false], trials[true])
	}
}

func TestTheWholeScheduleIsNotReplayedIfItsChiefSuspectIsEnough(t *testing.T) {
	plan, longest := numbered(25, []int{24}, always), 0
	replay := plan.Replay
	plan.Found.Time = 24 * time.Second
	plan.Replay = func(ctx context.Context, s Schedule) (Outcome, error) {
		longest = max(longest, s.Faults(plan.Test))
		return replay(ctx, s)
	}
	if r, err := Shrink(t.Context(), plan); err != nil || r.FaultsAfter != 1 || longest != 1 {
		t.Errorf("%v: %+v, after a replay of %d faults", err, r, longest)
	}
}

func TestWorkersReplayAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took := map[int]time.Duration{}
		for _, workers := range []int{1, 4} {
			plan, began := numbered(30, []int{4, 15}, always), time.Now()
			replay := plan.Replay
			plan.Workers, plan.Budget, plan.Found.Undated = workers, 24*time.Hour, true
			plan.Replay = func(ctx context.Context, s Schedule) (Outcome, error) {
				time.Sleep(time.Minute)
				return replay(ctx, s)
			}
			if r, err := Shrink(t.Context(), plan); err != nil || r.FaultsAfter != 2 || r.Reproduced != 10 {
				t.Fatalf("%v: %+v", err, r)
			}
			took[workers] = time.Since(began)
		}
		if 3*took[4] > 2*took[1] {
			t.Errorf("in virtual time, the workers took %v", took)
		}
	})
}

func TestOneReplayThatGoesWrongDoesNotEndTheSearch(t *testing.T) {
	for broken, wantErr := range map[int]bool{1: false, mostErrors: true} {
		plan, trials := numbered(8, []int{2}, always), 0
		replay := plan.Replay
		plan.Replay = func(ctx context.Context, s Schedule) (Outcome, error) {
			if trials++; trials > originalReplays && trials <= originalReplays+broken {
				return Outcome{}, errors.New("the database didn't start")
			}
			return replay(ctx, s)
		}
		if r, err := Shrink(t.Context(), plan); (err != nil) != wantErr || !wantErr && r.FaultsAfter != 1 {
			t.Errorf("after %d errors: %v: %+v", broken, err, r)
		}
	}
}

func TestOutOfTimeKeepsWhatItHad(t *testing.T) {
	plan := numbered(4, []int{1}, always)
	plan.Budget = 0
	r, err := Shrink(t.Context(), plan)
	if err != nil || !r.OutOfTime || r.Trials != 0 || r.FaultsAfter != 4 || r.Reproduced != 10 {
		t.Errorf("%v: %+v", err, r)
	}
}

func TestASuspectStrikeIsTriedWithTheOpThatBroughtItsEvent(t *testing.T) {
	plan := numbered(30, []int{19, 20}, always)
	plan.Schedule.Ops[2*20].On, plan.Found.Time = &Event{Kind: "narrow"}, 20*time.Second
	replay, sizes := plan.Replay, []int{}
	plan.Replay = func(ctx context.Context, s Schedule) (Outcome, error) {
		sizes = append(sizes, s.Faults(plan.Test))
		return replay(ctx, s)
	}
	if r, err := Shrink(t.Context(), plan); err != nil || r.FaultsAfter != 2 || slices.Max(sizes) > 2 {
		t.Errorf("%v: replayed %v faults", err, sizes)
	}
}

func TestACandidatesStrikesShareTheirWait(t *testing.T) {
	for strikes, want := range map[int]time.Duration{0: 0, 1: schedule.UsualWait, 3: schedule.UsualWait, 10: 30 * time.Second} {
		s := Schedule{Patience: time.Hour, Ops: slices.Repeat([]Op{{F: edn.Keyword("kill"), On: &Event{Kind: "narrow"}}}, strikes)}
		saved, err := schedule.Parse([]byte(s.Impatient().String()))
		if err != nil || saved.LongestWait() != want {
			t.Errorf("%d strikes wait for %v: %v", strikes, saved.LongestWait(), err)
		}
	}
}
