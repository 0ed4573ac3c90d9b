package nemesis

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/timeline"
)

// maxLag is how far the timeline may fall behind a history whose sender never asks for a decision.
const maxLag = time.Minute

type opKind struct {
	f       string
	nemesis bool
	typ     edn.OpType
}

// AddOps takes a batch of the history, in its order. A repeated batch is ignored.
func (r *Run) AddOps(batch int64, ops []edn.Op) error {
	if err := r.checkBatch(batch); err != nil {
		return err
	}
	for i := range ops {
		if ops[i].Time == edn.Absent {
			continue
		}
		if err := checkTime(":time", ops[i].Time); err != nil {
			return fmt.Errorf("op %d: %w", i, err)
		}
	}
	if !r.s.OpBatches.Admit(batch) {
		return nil
	}
	for i := range ops {
		op := &ops[i]
		at := op.Time
		if at == edn.Absent {
			at = r.s.LastOp
		}
		r.s.LastOp = max(r.s.LastOp, at)
		r.s.ByType.Count(op.Type)
		if op.Process == edn.Nemesis {
			r.addNemesisOp(op, at)
		} else if op.Process >= 0 {
			r.addClientOp(op, at)
		}
	}
	r.flushScratch()
	r.moveTo(r.s.LastOp)
	if r.s.LastOp-r.s.Coverage.End > maxLag {
		r.advance(r.s.LastOp - maxLag)
	}
	r.judgeCrashes(false)
	return nil
}

// addNemesisOp pairs invocations with completions, which both have the type :info.
func (r *Run) addNemesisOp(op *edn.Op, at time.Duration) {
	r.s.NemesisOps++
	r.s.LastNemesisOp = at
	busy := r.s.Busy
	sameDecision := op.Decision == busy.Decision || op.Decision == 0
	if busy.F != "" && op.Type != edn.Invoke && op.F == busy.F && sameDecision {
		r.completeNemesisOp(op.Value, at, op.Errored || op.Type == edn.Fail)
		return
	}
	if busy.F != "" {
		r.completeNemesisOp(edn.Value{}, at, true)
	}
	r.s.Busy = nemesisOp{F: op.F, Value: op.Value, Decision: op.Decision, Invoked: at}
	r.s.Coverage.disturb(at)
	r.s.Clients.Outage = 0
	r.stepInvoked(r.s.Busy)
}

func (r *Run) completeNemesisOp(result edn.Value, at time.Duration, failed bool) {
	op := r.s.Busy
	r.s.Busy = nemesisOp{}
	op.Result, op.Completed, op.Failed = result, at, failed
	nodes, heals := r.s.Condition.apply(&r.s.Setup, op), r.heals(op.F)
	missed := r.missed(op, nodes)
	switch {
	case failed:
		r.s.FailedOps++
	case missed:
	case !heals:
		r.s.Faults++
		r.campaign.s.Rate.Faults++
		r.s.LastVictims = nodes
	}
	r.noteOffered(op.F, heals)
	r.s.Crashes.noteOp(&r.s.Setup, op, nodes, heals)
	if r.healed() {
		r.s.Coverage.settle(at)
	}
	kind := r.kindOf(opKind{f: op.F, nemesis: true})
	if !heals && !failed && kind != timeline.Overflow {
		r.s.Recent.FaultKinds.Add(kind)
		r.s.Recent.FaultNames[kind] = op.F
	}
	for _, node := range nodes {
		r.place(node, timeline.Event{Time: at, Kind: kind})
	}
	r.stepCompleted(op, Step{
		Start: op.Invoked, Completed: at, Decision: op.Decision, F: op.F, Value: op.Value.String(),
		Result: result.String(), Nodes: r.s.Setup.nodeNames(nodes), Heals: heals, Failed: failed || missed,
	})
}

// missed reports whether a fault says that it hit no node, as :primaries does when there is none.
func (r *Run) missed(op nemesisOp, nodes []int) bool {
	fault := r.s.Setup.faultNamed(op.F)
	if fault < 0 || r.s.Setup.Faults[fault].Effect == "" || len(nodes) > 0 {
		return false
	}
	if r.s.Setup.Faults[fault].Effect == Partition {
		return grudgeIn(op.Result).Kind == edn.KindMap
	}
	return op.Result.Kind == edn.KindMap && len(op.Result.Items) == 0
}

func (r *Run) heals(f string) bool {
	return slices.Contains(r.s.Healing, f) ||
		slices.ContainsFunc(r.s.Setup.Faults, func(fault Fault) bool { return fault.undoneBy(f) })
}

// noteOffered tracks the faults outside the catalogue. Which op heals which is
// unknown, so any that heals is taken to end them all.
func (r *Run) noteOffered(f string, heals bool) {
	switch {
	case slices.Contains(r.s.Healing, f):
		r.s.OfferedFault = false
	case !heals && r.s.Setup.faultNamed(f) < 0:
		r.s.OfferedFault = true
	}
}

func (r *Run) kindOf(key opKind) timeline.Kind {
	kind, ok := r.opKinds[key]
	if !ok {
		prefix := "client:" + key.typ.String() + " "
		if key.nemesis {
			prefix = "nemesis:"
		}
		kind = r.campaign.s.Kinds.Intern(prefix + key.f)
		if kind != timeline.Overflow {
			r.opKinds[key] = kind
		}
	}
	r.s.Coverage.Kinds.Add(kind)
	return kind
}
