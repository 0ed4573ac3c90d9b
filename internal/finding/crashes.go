package finding

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/finding/explain"
	"qnemesis/internal/protocol"
)

const (
	// crashSlack is how far a process's end may be from the op that caused it.
	crashSlack = time.Second
	// clockLag is how far behind an agent's clock may be. It comes from the server, which hears late of the test's time on a starved machine.
	clockLag = 5 * time.Second
	// aftermath is how long after a panic the node's other signs belong to it.
	aftermath   = 5 * time.Second
	maxSuspects = 1024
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

// Suspect takes the signs that a node's process failed.
func (j *Judge) Suspect(node int, crashes []protocol.Crash) {
	l := &j.s.Crashes
	for _, crash := range crashes[:min(len(crashes), maxSuspects-len(l.Suspects))] {
		l.Suspects = append(l.Suspects, suspect{node, crash})
	}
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
	if s.looksKilled() {
		return clockLag
	}
	return 0
}

func (s suspect) looksKilled() bool {
	return s.Crash.Kind == protocol.Exit && strings.HasSuffix(s.Crash.Summary, "killed by SIGKILL")
}

// lacksStatus is true of an exit that the agent saw too late to learn how. It can't be told from the node's last.
func (s suspect) lacksStatus() bool {
	return s.Crash.Kind == protocol.Exit && strings.HasSuffix(s.Crash.Summary, " died")
}

func (j *Judge) judge(s suspect) {
	log, crash := &j.s.Crashes, &s.Crash
	last, crashedBefore := log.Reported[s.Node]
	if crashedBefore && crash.Time-last.Crash.Time < aftermath && crash.Kind != last.Crash.Kind {
		return
	}
	excused := slices.ContainsFunc(log.Excuses, func(e excuse) bool { return e.explains(s) })
	if crash.Kind == protocol.Exit && excused && !selfInflicted.MatchString(crash.Summary) {
		log.confirmRemovals(s)
		return
	}
	if crashedBefore && s.lacksStatus() && last.Crash.Kind == protocol.Exit {
		crash.Summary = last.Crash.Summary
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
// If the agent saw only a repeat, the finding moves back to the first, which has the cause.
func (j *Judge) mergeWithAgents(logged protocol.Failure, all []protocol.Failure) bool {
	same := j.agentsAccount(logged, all)
	if same == nil || logged.Summary == "" {
		return same != nil
	}
	signature := Signature(Crash, logged.Summary)
	renamed := same.Signature != signature
	if renamed {
		same.Alias, same.Signature, same.Summary = same.Signature, signature, logged.Summary
	}
	first := all[slices.IndexFunc(all, func(f protocol.Failure) bool { return f.Summary == logged.Summary })]
	redated := first.Time > 0 && first.Time+aftermath < same.Time && slices.Contains(j.setup.Nodes, first.Crashed)
	if redated {
		same.Time, same.Node = first.Time, first.Crashed
	}
	if renamed || redated {
		same.InForce = nil
		j.tellCrash(same, slices.Index(j.setup.Nodes, same.Node))
		same.Explanation = explain.Shortened(same.Explanation, maxExplanation)
	}
	return true
}

// agentsAccount passes over a finding that has the name of another of the checker's lines.
func (j *Judge) agentsAccount(logged protocol.Failure, all []protocol.Failure) (same *protocol.Finding) {
	if _, seen := j.s.Crashes.Reported[slices.Index(j.setup.Nodes, logged.Crashed)]; !seen {
		return nil
	}
	signature := Signature(Crash, logged.Summary)
	for i := range j.s.Findings {
		switch found := &j.s.Findings[i]; {
		case found.Signature == signature:
			return found
		case found.Kind != Crash || found.Node != logged.Crashed || found.Alias != "":
		case slices.ContainsFunc(all, func(other protocol.Failure) bool { return Signature(Crash, other.Summary) == found.Signature }):
		case logged.Time == 0 && same == nil, logged.Time > 0 && found.Time < logged.Time+aftermath:
			same = found
		}
	}
	return same
}
