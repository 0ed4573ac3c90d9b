package timeline

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkSummary runs five nodes' events of 150 kinds through the timeline
// and a summary, signed every 5,000 events. Two in three are sends or receives.
// The baseline only puts the same events in causal order.
func BenchmarkSummary(b *testing.B) {
	var summariser Summariser
	b.Run("summary", func(b *testing.B) {
		benchmarkTimeline(b, summariser.Visit, func() {
			summariser.Summary().Sign(allKinds)
			summariser.Reset()
		})
	})
	b.Run("timeline alone", func(b *testing.B) { benchmarkTimeline(b, func(Event) {}, func() {}) })
}

func benchmarkTimeline(b *testing.B, visit func(Event), closeWindow func()) {
	const nodes, window = 5, 5000
	random, line := rand.New(rand.NewPCG(1, 2)), New(nodes)
	var batches [nodes][]Event
	for i := 1; b.Loop(); i++ {
		event := Event{Time: time.Duration(i) * 500 * time.Microsecond, Kind: Kind(random.IntN(testKinds))}
		switch i % 3 {
		case 1:
			event.Send = uint64(i)
		case 2:
			event.Recv = uint64(i - 1)
		}
		node := random.IntN(nodes)
		batches[node] = append(batches[node], event)
		if i%window == 0 {
			for node, batch := range batches {
				line.Add(node, batch)
				batches[node] = batch[:0]
			}
			line.Advance(event.Time, visit)
			closeWindow()
		}
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

func BenchmarkNearest(b *testing.B) {
	random, index := rand.New(rand.NewPCG(3, 4)), NewIndex(DefaultEpsilon)
	steady := randomPairs(random, 300)
	sample := func() *Signature { return signPairs(append(randomPairs(random, 200), steady...)) }
	for _, states := range []int{10_000, 100_000} {
		for index.Len() < states {
			index.add(sample())
		}
		var queries [256]*Signature
		for i := range queries {
			queries[i] = sample()
		}
		b.Run(fmt.Sprint(states, " states"), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				index.Nearest(queries[i%len(queries)])
			}
		})
	}
}
