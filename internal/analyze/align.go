package analyze

import (
	"cmp"
	"slices"
	"time"
)

// stampRange is the first and last of some times in a log.
type stampRange struct{ first, last time.Time }

func (r *stampRange) add(stamp time.Time) {
	if r.first.IsZero() {
		r.first = stamp
	}
	r.last = stamp
}

// zoneShift is what must be added to times that were written in another zone
// than began was. It is 0 unless a shift by half hours puts them all around the run.
func (r stampRange) zoneShift(began time.Time, duration time.Duration) time.Duration {
	const slack, widest = 10 * time.Minute, 26 * time.Hour
	shift := began.Sub(r.first).Round(30 * time.Minute)
	startsInRun := r.first.After(began) && r.last.Before(began.Add(duration+slack))
	fits := began.Sub(r.first.Add(shift)).Abs() < slack && r.last.Add(shift).Before(began.Add(duration+slack))
	if startsInRun || !fits || shift.Abs() > widest {
		return 0
	}
	return shift
}

// findBeginning returns when the history's time 0 was, by the logs' clock.
func (a *analysis) findBeginning(logs nodeLogs) time.Time {
	if stated := cmp.Or(a.Began, a.header.clock.began); !stated.IsZero() {
		return stated
	}
	// The test began once every node was up.
	firsts := map[string]time.Time{}
	for _, log := range logs {
		if first := cmp.Or(log.launches.first, log.lines.first); firsts[log.node].IsZero() || first.Before(firsts[log.node]) {
			firsts[log.node] = first
		}
	}
	var earliest time.Time
	for _, first := range firsts {
		if first.After(earliest) {
			earliest = first
		}
	}
	if began, within, ok := matchRestarts(logs, a.survey.restarts, earliest); ok {
		a.warnings.add("the logs were lined up with the history by their restarts, to within %v", within.Round(10*time.Millisecond))
		return began
	}
	a.warnings.add("nothing ties the logs to the history's clock, so the test is taken to begin when the last node's log does; --began sets the time")
	return earliest
}

// matchRestarts finds the beginning that puts the most of the logs' launches
// inside a restart of their node. It must explain over half of them.
func matchRestarts(logs nodeLogs, restarts []restart, earliest time.Time) (began time.Time, within time.Duration, ok bool) {
	const maxLaunches = 64
	// Each pairing of a launch with a restart allows a span of beginnings.
	type edge struct {
		at    time.Duration
		votes int
	}
	var edges []edge
	launches := 0
	for _, log := range logs {
		for _, launch := range log.relaunches[:min(len(log.relaunches), maxLaunches)] {
			launches++
			for _, r := range restarts {
				// Jepsen writes whole seconds.
				from, to := launch.Sub(earliest)-r.completed, launch.Sub(earliest)+time.Second-r.invoked
				if slices.Contains(r.nodes, log.node) && to > max(from, 0) {
					edges = append(edges, edge{max(from, 0), 1}, edge{to, -1})
				}
			}
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), a.votes-b.votes) })
	votes, most := 0, 0
	for i, e := range edges {
		if votes += e.votes; votes > most {
			most, within = votes, (edges[i+1].at-e.at)/2
			began = earliest.Add(e.at + within)
		}
	}
	return began, within, 2*most > launches
}
