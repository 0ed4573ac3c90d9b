package engine

import (
	"time"

	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/timeline"
)

// recall is what a run knows while it reads input that another version answered.
type recall struct {
	// stored numbers the steps that are on record already.
	stored  map[stepKey]int
	strikes int64
	// answers counts the requests and firings, whose replies are unknown.
	answers int64
	// frozen are the firings that froze a node, and that no step on record has.
	frozen []protocol.Firing
	known  map[protocol.Firing]bool
}

type stepKey struct {
	start    time.Duration
	f        string
	decision int64
}

func keyOf(step protocol.Step) stepKey { return stepKey{step.Start, step.F, step.Decision} }

// Recall has the campaign read input as history, until Resume: it is counted and judged as
// ever, but the strategy plans nothing, and the replies mean nothing. That is for input which
// was answered by a strategy that has since changed. stored has the open runs' steps so far.
func (c *Campaign) Recall(stored map[string][]protocol.Step) {
	c.recalled, c.orphans = stored, nil
	for _, run := range c.runs {
		run.beginRecall(stored[run.s.ID])
	}
}

func (r *Run) beginRecall(stored []protocol.Step) {
	memory := &recall{stored: map[stepKey]int{}, known: map[protocol.Firing]bool{}}
	for _, step := range stored {
		memory.stored[keyOf(step)], r.steps.Count = step.Number, max(r.steps.Count, step.Number+1)
		if step.Trigger == nil {
			continue
		}
		if memory.known[identity(*step.Trigger)] = true; step.F != "" && !step.Failed {
			memory.strikes++
		}
	}
	r.steps.recall = memory
	// What became of a strike that was waiting is on record, or in the history to come.
	if pending := r.steps.Pending; pending != nil {
		memory.noteFiring(pending.Firing)
	}
	if step := &r.steps.Current; step.Phase != strategy.Observing && step.Record.Trigger != nil {
		memory.noteFiring(*step.Record.Trigger)
		step.Record.Trigger = nil
	}
	r.steps.Pending = nil
	r.disown()
}

// identity leaves out what the engine may have filled in.
func identity(firing protocol.Firing) protocol.Firing {
	firing.Kind = ""
	return firing
}

func (m *recall) noteFiring(firing protocol.Firing) {
	if m.answers++; firing.Frozen && !m.known[identity(firing)] {
		m.frozen = append(m.frozen, firing)
	}
}

// Resume ends Recall. All that the runs have left to drain is the steps that weren't on record.
func (c *Campaign) Resume() {
	c.recalled = nil
	for _, run := range c.runs {
		steps, memory := &run.steps, run.steps.recall
		steps.recall, run.s.Windows, run.s.Traces = nil, nil, nil
		steps.Strikes = max(steps.Strikes, memory.strikes)
		// A test and its agents ignore an id that they have had before, so pass any that may have been given.
		steps.LastDecision += memory.answers
		steps.LastTrigger += memory.answers * timeline.MaxKinds
		for _, firing := range memory.frozen {
			steps.addFreeze(firing, "frozen as the server changed versions")
		}
	}
}
