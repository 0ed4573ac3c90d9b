package nemesis_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
)

// BenchmarkDecision times each request for a decision, in a campaign that has met its
// states by running. A fault is followed by 500 events, of 12 kinds out of 150, and
// the request that ends its step takes them through the timeline, the index and the learner.
func BenchmarkDecision(b *testing.B) {
	random, x := rand.New(rand.NewPCG(1, 2)), enginetest.Start(b, protocol.Adaptive, enginetest.CombinedSetup(1))
	eventsAfter := func(events int) func(protocol.Op) []string {
		return func(protocol.Op) (kinds []string) {
			for range 12 {
				kinds = append(kinds, fmt.Sprint("kind-", random.IntN(150)))
			}
			for len(kinds) < events {
				kinds = append(kinds, kinds[random.IntN(12)])
			}
			return kinds
		}
	}
	for _, states := range []int{10_000, 100_000} {
		for x.Events = eventsAfter(12); x.Run.Document().NewStates < states; x.Ops, x.Steps = nil, nil {
			x.RunFor(time.Minute)
		}
		x.Events = eventsAfter(500)
		b.Run(fmt.Sprint(states, " states"), func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				decision := x.Next()
				took = append(took, time.Since(began))
				x.Follow(decision)
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
		})
	}
}
