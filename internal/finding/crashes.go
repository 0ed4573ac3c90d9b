package finding

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/finding/explain"
	"qnemesis/internal/protocol"
)

const (
	// crashSlack is how far a process's end may be from the op that caused it.
	crashSlack = time.Second
	// clockLag is how far behind an agent's clock may be. It comes from the server, which hears late of the test's time on a starved machine.
	clockLag = 5 * time.Second
	// aftermath is how long after a panic the node's other signs belong to it.
	aftermath = 5 * time.Second
	// hearing is how long a node of a healed cluster may take to learn that it has been removed.
	hearing = 30 * time.Second
	// This many excuses are kept, for crashes that are reported late.
	keptExcuses = 128
	maxSuspects = 1024
)

// Membership nemeses have no standard names, but nearly all use these words.
var (
	removal  = regexp.MustCompile(`(?i)remove|shrink|leave|decommission|evict|retire|replace`)
	addition = regexp.MustCompile(`(?i)add|grow|join`)
)

// selfInflicted matches an exit that neither a kill nor a removal explains.
var selfInflicted = regexp.MustCompile(`killed by SIG(SEGV|ABRT|BUS|FPE|ILL|SYS|TRAP)\b`)

// crashLog holds crashes until the history shows whether the test itself caused them.
type crashLog struct {
	Suspects []suspect `cbor:"suspects"`
	Excuses  []excuse  `cbor:"excuses"`
	// Reported is the last crash of each node that became a finding.
	Reported map[int]suspect `cbor:"reported"`
}

type suspect struct {
	Node  int            `cbor:"node"`
	Crash protocol.Crash `cbor:"crash"`
}

// excuse is a span in which the test may have ended a process. No Nodes means any.
type excuse struct {
	From    time.Duration `cbor:"from"`
	To      time.Duration `cbor:"to"`
	Nodes   []int         `cbor:"nodes"`
	Removal bool          `cbor:"removal"`
	// Unsure marks a removal that ended in an error, until the node has had the chance to hear of it.
	Unsure bool `cbor:"unsure"`
}

// Suspect takes the signs that a node's process failed.
func (j *Judge) Suspect(node int, crashes []protocol.Crash) {
	l := &j.s.Crashes
	for _, crash := range crashes[:min(len(crashes), maxSuspects-len(l.Suspects))] {
		l.Suspects = append(l.Suspects, suspect{node, crash})
	}
}

// NemesisEnded takes an op's outcome, and the event that it struck at, if any.
func (j *Judge) NemesisEnded(op fault.Outcome, trigger *protocol.Firing) {
	if j.faults.Idle(op.F) {
		return
	}
	j.s.Spells.note(op, trigger, j.faults)
	wellness, _ := j.faults.Wellness()
	j.s.Alone, j.s.AloneSince = wellness != fault.Harmed, op.Completed
	j.excuse(op)
	for i := range j.s.Crashes.Excuses {
		if e := &j.s.Crashes.Excuses[i]; e.Unsure && j.faults.Condition().Healed() {
			e.To, e.Unsure = min(e.To, op.Completed+hearing), false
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
				e.To, e.Removal = min(e.To, during.To), false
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

// HistoryReached says that all ops up to a time have been added.
func (j *Judge) HistoryReached(lastOp time.Duration) { j.judgeCrashes(lastOp, false) }

// judgeCrashes decides on the crashes that the history has moved past. Those
// that it never passes happened during teardown.
func (j *Judge) judgeCrashes(lastOp time.Duration, final bool) {
	log := &j.s.Crashes
	// A log's account can come just after the exit that it explains.
	slices.SortStableFunc(log.Suspects, func(a, b suspect) int { return cmp.Compare(a.settledAt(), b.settledAt()) })
	known := lastOp
	if op, unfinished := j.faults.Unfinished(); unfinished {
		known = min(known, op.Invoked)
	}
	for len(log.Suspects) > 0 {
		next := log.Suspects[0]
		passed := next.settledAt()+crashSlack <= known
		if next.settledAt()+crashSlack+next.earlyBy() > known && !final {
			return
		}
		log.Suspects = log.Suspects[1:]
		if passed || next.Crash.Kind != protocol.Exit && next.Crash.Time <= lastOp {
			j.judge(next)
		}
	}
}

func (s suspect) settledAt() time.Duration {
	if s.Crash.Kind == protocol.Exit {
		return s.Crash.Time + crashSlack
	}
	return s.Crash.Time
}

// earlyBy is how long before a kill the exit may be dated. Only one that looks like a kill's gets the benefit of that doubt.
func (s suspect) earlyBy() time.Duration {
	if s.Crash.Kind == protocol.Exit && strings.HasSuffix(s.Crash.Summary, "killed by SIGKILL") {
		return clockLag
	}
	return 0
}

func (j *Judge) judge(s suspect) {
	log, crash := &j.s.Crashes, s.Crash
	last, crashedBefore := log.Reported[s.Node]
	if crashedBefore && crash.Time-last.Crash.Time < aftermath && crash.Kind != last.Crash.Kind {
		return
	}
	excused := slices.ContainsFunc(log.Excuses, func(e excuse) bool {
		return e.From-s.earlyBy() <= crash.Time && crash.Time <= e.To && e.covers([]int{s.Node})
	})
	if crash.Kind == protocol.Exit && excused && !selfInflicted.MatchString(crash.Summary) {
		return
	}
	if log.Reported == nil {
		log.Reported = map[int]suspect{}
	}
	log.Reported[s.Node] = s
	j.report(protocol.Finding{Kind: Crash, Summary: crash.Summary, Time: crash.Time, Node: j.setup.Nodes[s.Node], Evidence: crash.Excerpt},
		func(found *protocol.Finding) { j.tellCrash(found, s.Node) })
}

// mergeWithAgents reports whether an agent saw a crash that the checker found in a log. The agent has the exact time, but may
// know no more than an exit status, which unlike bugs share. So the checker's line names the finding, as it would with no agent.
func (j *Judge) mergeWithAgents(logged protocol.Failure) bool {
	node, signature := slices.Index(j.setup.Nodes, logged.Crashed), Signature(Crash, logged.Summary)
	if _, seen := j.s.Crashes.Reported[node]; !seen {
		return false
	}
	var same *protocol.Finding
	for i := range j.s.Findings {
		switch found := &j.s.Findings[i]; {
		case found.Signature == signature:
			return true
		case found.Kind != Crash || found.Node != logged.Crashed || found.Alias != "":
		case logged.Time == 0 && same == nil, logged.Time > 0 && found.Time < logged.Time+aftermath:
			same = found
		}
	}
	if same != nil && logged.Summary != "" {
		same.Alias, same.Signature, same.Summary, same.InForce = same.Signature, signature, logged.Summary, nil
		j.tellCrash(same, node)
		same.Explanation = explain.Shortened(same.Explanation, maxExplanation)
	}
	return same != nil
}
