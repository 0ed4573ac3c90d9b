package signal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

// Patience is the longest that a silent node or a missing batch can delay a step.
const Patience = time.Second

// observer is what has come from one node.
type observer struct {
	Heard   bool             `cbor:"heard"`
	Sender  string           `cbor:"sender"`
	Batches timeline.Batches `cbor:"batches"`
	// Through is how far the events are complete. It trails Promised while a batch is missing, since GapAt.
	Through  time.Duration   `cbor:"through"`
	Promised time.Duration   `cbor:"promised"`
	GapAt    time.Duration   `cbor:"gap-at"`
	Health   protocol.Health `cbor:"health"`
}

func (o *observer) admit(batch int64, events *protocol.Events, now time.Duration) bool {
	if events.Sender != o.Sender {
		o.Sender, o.Batches = events.Sender, timeline.Batches{}
	}
	if o.Batches.Whole() {
		o.GapAt = now
	}
	if !o.Batches.Admit(batch) {
		return false
	}
	o.Heard, o.Promised = true, max(o.Promised, events.Through)
	if o.Batches.Whole() || now-o.GapAt > Patience {
		o.Through = o.Promised
	}
	if events.Health != nil {
		o.Health = *events.Health
		o.Health.Problems = slices.Clone(o.Health.Problems)
	}
	return true
}

// Horizon is how far the timeline is complete, not counting nodes that have gone silent.
// An agent can't date its events until the test has begun, so its silence counts only from then.
func (r *Recorder) Horizon(now, began time.Duration) time.Duration {
	horizon := now
	for i := range r.s.Observers {
		if observer := &r.s.Observers[i]; observer.Heard && now-max(observer.Through, began) < Patience {
			horizon = min(horizon, observer.Through)
		}
	}
	return horizon
}

// Through returns how far a node's events are complete. It is 0 for a node with no agent.
func (r *Recorder) Through(node int) time.Duration { return r.s.Observers[node].Through }

// agentWarnings gives each problem once, with the nodes that have it.
func (r *Recorder) agentWarnings() (warnings []string) {
	var problems []string
	nodes := map[string][]string{}
	for node, observer := range r.s.Observers {
		own := observer.Health.Problems
		if observer.Health.Dropped > 0 {
			own = append(slices.Clone(own), "it dropped events, so the timeline has gaps")
		}
		for _, problem := range own {
			if nodes[problem] == nil {
				problems = append(problems, problem)
			}
			nodes[problem] = append(nodes[problem], r.nodes[node])
		}
	}
	const mostListed = 20
	for _, problem := range problems[:min(len(problems), mostListed)] {
		warnings = append(warnings, fmt.Sprintf("the agent on %s: %s", strings.Join(nodes[problem], ", "), problem))
	}
	return warnings
}

// feedback counts the steps that were scored before all their events had come.
type feedback struct {
	Late int64 `cbor:"late"`
	// Due is the end of the last step's window, or 0 once that step has been counted.
	Due time.Duration `cbor:"due"`
}

// Scored says that a step has been scored on the events up to a time.
func (r *Recorder) Scored(through time.Duration) {
	r.s.Feedback.Due = through
	for _, observer := range r.s.Observers {
		if observer.Heard {
			r.s.Feedback.missing(observer.Through)
		}
	}
}

// missing takes a time from which the last step lacked a node's events.
func (f *feedback) missing(from time.Duration) {
	if from < f.Due {
		f.Late, f.Due = f.Late+1, 0
	}
}
