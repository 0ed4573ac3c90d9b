package finding

import (
	"regexp"
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
)

const (
	// hearing is how much time without faults a node may need to learn that it has been removed.
	hearing = 30 * time.Second
	// This many excuses are kept, for crashes that are reported late.
	keptExcuses = 128
)

// Membership nemeses have no standard names, but nearly all use these words.
var (
	removal  = regexp.MustCompile(`(?i)remove|shrink|leave|decommission|evict|retire|replace`)
	addition = regexp.MustCompile(`(?i)add|grow|join`)
)

// excuse is a span in which the test may have ended a process. No Nodes means any.
type excuse struct {
	From    time.Duration `cbor:"from"`
	To      time.Duration `cbor:"to"`
	Nodes   []int         `cbor:"nodes"`
	Removal bool          `cbor:"removal"`
	// Unsure marks a removal that ended in an error, until the node has left or has had the chance to hear of it.
	Unsure bool `cbor:"unsure"`
	// Calm is how much of that chance it had before the last op.
	Calm time.Duration `cbor:"calm,omitempty"`
}

// runDown ends an unsure removal's excuse once the cluster has been healed for long enough in all.
func (e *excuse) runDown(op fault.Outcome, healed bool) {
	if e.To <= op.Invoked {
		return
	}
	if e.To != protocol.MaxTime {
		e.Calm = hearing - (e.To - op.Invoked)
	}
	if e.To = protocol.MaxTime; healed {
		e.To = op.Completed + hearing - e.Calm
	}
}

// confirmRemovals takes a node's exit as proof of any unsure removal that explains it. The node then exits at each restart.
func (l *crashLog) confirmRemovals(s suspect) {
	for i := range l.Excuses {
		if e := &l.Excuses[i]; e.Unsure && e.explains(s) && !s.looksKilled() {
			e.To, e.Unsure = protocol.MaxTime, false
		}
	}
}

// NemesisEnded takes an op's outcome, and the event that it struck at, if any.
func (j *Judge) NemesisEnded(op fault.Outcome, trigger *protocol.Firing) {
	if j.faults.Idle(op.F) {
		return
	}
	j.s.Spells.note(op, trigger, j.faults)
	if op.Harmless {
		j.s.Service.noteHealing(op)
	}
	wellness, _ := j.faults.Wellness()
	j.s.Alone, j.s.AloneSince = wellness != fault.Harmed, op.Completed
	j.excuse(op)
	for i := range j.s.Crashes.Excuses {
		if e := &j.s.Crashes.Excuses[i]; e.Unsure {
			e.runDown(op, j.faults.Condition().Healed())
		}
	}
}

// excuse records what an op could explain. Of ops outside the catalogue
// nothing is known, so each could be a kill: a missed crash beats a false alarm.
func (j *Judge) excuse(op fault.Outcome) {
	l := &j.s.Crashes
	if len(l.Excuses) >= 2*keptExcuses {
		oldest := l.Excuses[keptExcuses].From
		l.Excuses = slices.DeleteFunc(l.Excuses, func(e excuse) bool { return e.To < oldest })
	}
	during := excuse{From: op.Invoked - crashSlack, To: op.Completed + crashSlack, Nodes: op.Nodes}
	switch effect := j.faults.Condition().Effect(op.F); {
	case effect == protocol.Kill:
		if op.Failed {
			during.Nodes = nil
		}
	case effect != "":
		return
	case removal.MatchString(op.F):
		if !op.Ineffective {
			during.To, during.Removal, during.Unsure = protocol.MaxTime, true, op.Failed
		}
	case addition.MatchString(op.F):
		for i := range l.Excuses {
			if e := &l.Excuses[i]; e.Removal && !op.Failed && !op.Ineffective && len(e.Nodes) <= 1 && e.covers(op.Nodes) {
				e.To, e.Removal, e.Unsure = min(e.To, during.To), false, false
			}
		}
	case op.Harmless:
		return
	default:
		during.Nodes = nil
	}
	l.Excuses = append(l.Excuses, during)
}

func (e *excuse) covers(nodes []int) bool {
	return len(e.Nodes) == 0 || slices.ContainsFunc(nodes, func(node int) bool { return slices.Contains(e.Nodes, node) })
}

func (e *excuse) explains(s suspect) bool {
	return e.From-s.earlyBy() <= s.Crash.Time && s.Crash.Time <= e.To && e.covers([]int{s.Node})
}
