package nemesis

import (
	"regexp"
	"slices"
	"time"
)

const (
	// crashSlack is how far a process's end may be from the op that caused it.
	crashSlack = time.Second
	// aftermath is how long after a panic the node's other signs belong to it.
	aftermath = 5 * time.Second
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
	Suspects []suspect
	Excuses  []excuse
	// Reported is the last crash of each node that became a finding.
	Reported map[int]suspect
}

type suspect struct {
	Node  int
	Crash Crash
}

// excuse is a span in which the test may have ended a process. No Nodes means any.
type excuse struct {
	Span    span
	Nodes   []int
	Removal bool
}

func (l *crashLog) suspect(node int, crashes []Crash) {
	for _, crash := range crashes[:min(len(crashes), maxSuspects-len(l.Suspects))] {
		l.Suspects = append(l.Suspects, suspect{node, crash})
	}
}

// noteOp records what a nemesis op could explain. Of ops outside the catalogue
// nothing is known, so each could be a kill: a missed crash beats a false alarm.
func (l *crashLog) noteOp(setup *Setup, op nemesisOp, nodes []int, heals bool) {
	if len(l.Excuses) >= 2*keptExcuses {
		oldest := l.Excuses[keptExcuses].Span.From
		l.Excuses = slices.DeleteFunc(l.Excuses, func(e excuse) bool { return e.Span.To < oldest })
	}
	during := span{op.Invoked - crashSlack, op.Completed + crashSlack}
	fault := setup.faultNamed(op.F)
	switch {
	case fault >= 0 && setup.Faults[fault].Effect == Kill:
		if op.Failed {
			nodes = nil
		}
		l.Excuses = append(l.Excuses, excuse{Span: during, Nodes: nodes})
	case fault >= 0 && setup.Faults[fault].Effect != "":
	case removal.MatchString(op.F):
		l.Excuses = append(l.Excuses, excuse{span{during.From, maxTime}, nodes, true})
	case addition.MatchString(op.F):
		l.Excuses = append(l.Excuses, excuse{Span: during, Nodes: nodes})
		for i := range l.Excuses {
			if e := &l.Excuses[i]; e.Removal && !op.Failed && (len(e.Nodes) <= 1 && e.covers(nodes)) {
				e.Span.To, e.Removal = during.To, false
			}
		}
	case !heals:
		l.Excuses = append(l.Excuses, excuse{Span: during})
	}
}

func (e *excuse) covers(nodes []int) bool {
	return len(e.Nodes) == 0 || slices.ContainsFunc(nodes, func(node int) bool { return slices.Contains(e.Nodes, node) })
}

// judgeCrashes decides on the crashes that the history has moved past. Those
// that it never passes happened during teardown.
func (r *Run) judgeCrashes(final bool) {
	log := &r.s.Crashes
	if len(log.Suspects) == 0 {
		return
	}
	// A log's account can come just after the exit that it explains.
	slices.SortStableFunc(log.Suspects, func(a, b suspect) int { return int(a.settledAt() - b.settledAt()) })
	known := r.s.LastOp
	if r.s.Busy.F != "" {
		known = min(known, r.s.Busy.Invoked)
	}
	for len(log.Suspects) > 0 {
		next := log.Suspects[0]
		passed := next.settledAt()+crashSlack <= known
		if !passed && !final {
			return
		}
		log.Suspects = log.Suspects[1:]
		if passed || next.Crash.Kind != Exit && next.Crash.Time <= r.s.LastOp {
			r.judge(next)
		}
	}
}

func (s suspect) settledAt() time.Duration {
	if s.Crash.Kind == Exit {
		return s.Crash.Time + crashSlack
	}
	return s.Crash.Time
}

func (r *Run) judge(s suspect) {
	log, crash := &r.s.Crashes, s.Crash
	last, crashedBefore := log.Reported[s.Node]
	if crashedBefore && crash.Time-last.Crash.Time < aftermath && crash.Kind != last.Crash.Kind {
		return
	}
	excused := slices.ContainsFunc(log.Excuses, func(e excuse) bool {
		return e.Span.From <= crash.Time && crash.Time <= e.Span.To && e.covers([]int{s.Node})
	})
	if crash.Kind == Exit && excused && !selfInflicted.MatchString(crash.Summary) {
		return
	}
	if log.Reported == nil {
		log.Reported = map[int]suspect{}
	}
	log.Reported[s.Node] = s
	r.report(Finding{
		Kind: "crash", Summary: crash.Summary, Time: crash.Time, Node: r.s.Setup.Nodes[s.Node], Evidence: crash.Excerpt,
	})
}
