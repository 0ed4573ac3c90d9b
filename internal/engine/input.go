package engine

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// maxLag is how far the timeline may fall behind a history whose sender never asks for a decision.
const maxLag = time.Minute

// AddOps takes a batch of the history, in its order. A repeated batch is ignored.
func (r *Run) AddOps(batch int64, ops []edn.Op) error {
	if err := r.checkBatch(batch); err != nil {
		return err
	}
	for i := range ops {
		if ops[i].Time == edn.Absent {
			continue
		}
		if err := protocol.CheckTime(":time", ops[i].Time); err != nil {
			return fmt.Errorf("op %d: %w", i, err)
		}
	}
	if !r.s.OpBatches.Admit(batch) {
		return nil
	}
	for i := range ops {
		r.addOp(&ops[i])
	}
	r.signals.Flush()
	r.moveTo(r.s.LastOp)
	if r.s.LastOp-r.signals.OpenWindowEnd() > maxLag {
		r.advance(r.s.LastOp - maxLag)
	}
	r.judge.HistoryReached(r.s.LastOp)
	r.checkLandings()
	return nil
}

func (r *Run) addOp(op *edn.Op) {
	at := op.Time
	if at == edn.Absent {
		at = r.s.LastOp
	}
	r.s.LastOp = max(r.s.LastOp, at)
	r.s.ByType.Count(op.Type)
	if op.Process == edn.Nemesis {
		r.faults.Add(op, at, r.nemesisCompleted, r.nemesisInvoked)
		return
	}
	if op.Process < 0 {
		return
	}
	// A crashed process comes back with its number raised by the concurrency.
	thread := int(op.Process % int64(r.s.Setup.Concurrency))
	node := thread % len(r.s.Setup.Nodes)
	r.signals.AddClientOp(node, op.F, op.Type, at)
	if op.Type != edn.Invoke {
		r.tell(strategy.ClientOp{Node: node, Type: op.Type, Time: at})
	}
	r.judge.AddClientOp(thread, op.F, op.Type, at)
}

func (r *Run) nemesisInvoked(op fault.Op) {
	if !r.faults.Idle(op.F) {
		r.signals.Disturb(op.Invoked)
	}
	r.judge.NemesisBegan(op)
	switch step := &r.steps.Current; {
	case step.Phase == strategy.Proposed && op.Decision == step.Op.Decision:
		step.Phase, step.Record.Start = strategy.Running, op.Invoked
	case step.Phase != strategy.Idle:
		// Another's op may have made ours illegal, and a window must not get credit for it.
		r.drop(strategy.Dropped{})
	}
}

func (r *Run) nemesisCompleted(op fault.Outcome) {
	r.judge.NemesisEnded(op, r.steps.triggerOf(op))
	if r.faults.Healed() && !r.faults.Idle(op.F) {
		r.signals.Settle(op.Completed)
	}
	r.signals.AddNemesisOp(op.F, op.Nodes, op.Completed, op.Landed())
	planned := r.steps.complete(op, r.faults.Condition().Names(op.Nodes))
	r.tell(strategy.Completed{Outcome: op, Planned: planned})
	if planned && r.steps.Current.Unscored {
		r.steps.close(op.Completed, 0)
	}
}

// AddEvents takes a batch of one node's events. A repeated batch is ignored.
func (r *Run) AddEvents(batch int64, events protocol.Events) error {
	if err := r.checkBatch(batch); err != nil {
		return err
	}
	node, err := r.nodeNamed(events.Node)
	if err != nil {
		return err
	}
	if err := protocol.CheckEvents(&events); err != nil {
		return err
	}
	isNew, err := r.signals.AddEvents(node, batch, &events, r.s.Now)
	if isNew {
		r.judge.Suspect(node, events.Crashes)
		r.faults.HearAgent(node, &events)
	}
	return err
}

// Folds returns those of the campaign's agents, but for the first few.
func (r *Run) Folds(after int64) ([]protocol.Fold, error) {
	if r.finished() {
		return nil, ErrFinished
	}
	return r.campaign.atlas.Folds.After(after), nil
}

func (r *Run) checkBatch(batch int64) error {
	if r.finished() {
		return ErrFinished
	}
	if batch < 0 && batch != protocol.Unnumbered {
		return fmt.Errorf("batch %d: the numbers count up from 0", batch)
	}
	return nil
}

func (r *Run) nodeNamed(name string) (int, error) {
	node := slices.Index(r.s.Setup.Nodes, name)
	if node < 0 {
		return 0, fmt.Errorf(":node is %q; the run's nodes are %q", name, r.s.Setup.Nodes)
	}
	return node, nil
}
