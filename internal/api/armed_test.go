package api

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"qnemesis/nemesis"
)

func triggersWithID(id int64) []nemesis.Trigger {
	return []nemesis.Trigger{{ID: id, Nodes: []string{"n1"}}}
}

func TestOnlyAChangeWakesTriggerPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		armed := NewArmedSet()
		for i, want := range []time.Duration{time.Millisecond, longPoll} {
			version, began := armed.After(t.Context(), 0, nil).Version, time.Now()
			time.AfterFunc(time.Millisecond, func() { armed.Set(triggersWithID(1)) })
			if armed.After(t.Context(), version, nil); time.Since(began) != want {
				t.Errorf("set %d: the poll ended after %v, not %v", i, time.Since(began), want)
			}
		}
	})
}

// follow is an agent that takes a while to arm each change, and counts the triggers that it has armed.
func follow(ctx context.Context, set *ArmedSet, arming time.Duration, count *atomic.Int64) {
	for version := int64(0); ctx.Err() == nil; {
		if armed := set.After(ctx, version, nil); armed.Version != version {
			time.Sleep(arming)
			count.Add(int64(len(armed.Triggers)))
			version = armed.Version
		}
	}
}

func TestAnOpWaitsForTheSlowestAgentButNotForADeadOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const quick, slow = time.Millisecond, 30 * time.Millisecond
		set, count := NewArmedSet(), new(atomic.Int64)
		waitAfter := func(id int64) time.Duration {
			began := time.Now()
			set.Set(triggersWithID(id))
			set.AwaitArming()
			return time.Since(began)
		}
		mortal, die := context.WithCancel(t.Context())
		go follow(t.Context(), set, quick, count)
		go follow(mortal, set, slow, count)
		time.Sleep(3*longPoll + longPoll/2)
		if waited := waitAfter(1); waited != slow || count.Load() != 2 {
			t.Errorf("waited %v, and %d agents had armed it", waited, count.Load())
		}
		time.AfterFunc(2*quick, die)
		if waited := waitAfter(2); waited != armingPatience {
			t.Errorf("waited %v for an agent that died while arming", waited)
		}
		if waited := waitAfter(3); waited != quick {
			t.Errorf("waited %v once it was known to be dead", waited)
		}
	})
}
