package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

var errOvertaken = errors.New("another worker found the bug first")

// crewMember is one of several simulated clusters that take turns, so that each
// knows no more of the others than it would if they ran side by side.
type crewMember struct {
	*nemesis.Run
	// now is the virtual time at which it waits for its turn.
	now    time.Duration
	pause  func(time.Duration) bool
	resume func() (time.Duration, bool)
	stop   func()
	result target.Result
	err    error
}

func (m *crewMember) Next(request nemesis.Request) (nemesis.Decision, error) {
	if !m.pause(request.Time) {
		return nemesis.Decision{}, errOvertaken
	}
	return m.Run.Next(request)
}

// runCrew divides the budget among the arm's workers. The time to a find is that of all the clusters together.
func (b *Builtin) runCrew(ctx context.Context, t trial, learned []byte) (o outcome, err error) {
	var crew []*crewMember
	var campaign *nemesis.Campaign
	for worker := range t.Arm.Workers {
		own := t
		own.Seed, own.Budget = deriveSeed(fmt.Sprintln(t.Seed, worker)), t.Budget/time.Duration(t.Arm.Workers)
		if campaign == nil || t.Arm.Apart {
			if campaign, err = campaignFor(t, learned); err != nil {
				return o, err
			}
		}
		member := &crewMember{}
		var runSystem runFunc
		if member.Run, runSystem, err = b.start(campaign, fmt.Sprint(t.Purpose, worker), own); err != nil {
			return o, err
		}
		member.resume, member.stop = iter.Pull(func(pause func(time.Duration) bool) {
			member.pause = pause
			member.result, member.err = runSystem(ctx, member)
		})
		defer member.stop()
		crew = append(crew, member)
	}
	takeTurns(crew, t.Purpose == hunt)
	for _, member := range crew {
		member.stop()
		if member.err != nil && !errors.Is(member.err, errOvertaken) {
			return o, member.err
		}
		if err := member.Finish(member.result.Verdict()); err != nil {
			return o, err
		}
		own := outcomeOf(t, member.result, member.Run)
		if o.Runs = append(o.Runs, own.Runs...); own.found() && (!o.found() || own.Time < o.Time) {
			o.Finding, o.Time = own.Finding, own.Time
		}
	}
	o.Time *= time.Duration(len(crew))
	return o, nil
}

// takeTurns always runs the member that is furthest behind, until none can be the first to a find.
func takeTurns(crew []*crewMember, stopAtFinding bool) {
	for going := slices.Clone(crew); len(going) > 0; {
		behind := slices.MinFunc(going, func(a, b *crewMember) int { return cmp.Compare(a.now, b.now) })
		beaten := func(m *crewMember) bool { return m.result.Finding != nil && m.result.Finding.Time <= behind.now }
		if stopAtFinding && slices.ContainsFunc(crew, beaten) {
			return
		}
		var more bool
		if behind.now, more = behind.resume(); !more {
			going = slices.DeleteFunc(going, func(m *crewMember) bool { return m == behind })
		}
	}
}
