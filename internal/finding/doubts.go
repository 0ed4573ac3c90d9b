package finding

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/fault"
)

const (
	// A run says little when fewer than one client op in this many succeeds.
	minSuccessShare = 20
	// It takes minTries of an :f, and minOpsUnderFaults, to say that none succeeds.
	minTries          = 5
	minOpsUnderFaults = 20
	// A run that ends in an outage of lastOutage, or of the recovery limit, hasn't shown that the cluster recovers.
	lastOutage = 10 * time.Second
)

// reads matches the :f of a client op that changes nothing.
var reads = regexp.MustCompile(`(?i)(^|[^a-z])(r|read|reads|get|scan|query|select|watch|poll|list|status|lookup|fetch|check)($|[^a-z])`)

// doubts are what a reader should know of a run. A fatal one stands in the way of a pass.
type doubts struct {
	warnings []string
	fatal    bool
}

func (d *doubts) add(fatal bool, format string, args ...any) {
	d.warnings, d.fatal = append(d.warnings, fmt.Sprintf(format, args...)), d.fatal || fatal
}

func (j *Judge) doubtFaults(d *doubts, finished bool) {
	counts, tallies, clients := j.faults.Counts(), j.faults.Tallies(), &j.s.Clients
	switch {
	case !finished || counts.Landed > 0:
	case len(tallies) > 0 || counts.Failed > 0:
		d.add(true, "no fault was injected: none of those that were tried landed, so the run tested nothing")
	case clients.OK == 0 && j.faults.HasFaults():
		d.add(true, "no fault was injected: faults wait for the first client op to succeed, and none ever did")
	case clients.FirstOK > max(lastOutage, j.s.End/2) && j.faults.HasFaults():
		d.add(true, "no fault was injected: the first client op succeeded only at %v", clients.FirstOK.Round(time.Second))
	default:
		d.add(false, "no fault was injected")
	}
	for _, tally := range tallies {
		switch {
		case tally.Landed == 0 && tally.Tried > 0 && (finished || tally.Tried >= minTries):
			d.add(false, "%s never landed, of %d tried: %s", fault.Spelt(tally.F), tally.Tried, tally.Cause)
		case tally.Refuted > 0 && (tally.Confirmed == 0 || tally.Refuted > tally.Landed):
			d.add(false, "%s claimed to land and didn't, in %d of %d tried: %s", fault.Spelt(tally.F), tally.Refuted, tally.Tried, tally.Cause)
		}
	}
	if counts.Failed > 0 {
		d.add(false, "%d of the nemesis's ops ended in an error", counts.Failed)
	}
}

func (j *Judge) doubtClients(d *doubts) {
	clients, service := &j.s.Clients, &j.s.Service
	if clients.OK*minSuccessShare < max(clients.Invoked, 1) {
		d.add(true, "only %d of %d client ops succeeded, so the checker had little to judge", clients.OK, clients.Invoked)
	}
	if limit := min(j.recoveryLimit, defaultRecoveryLimit); service.LongestHang >= limit {
		neverEnded := clients.Hung && j.s.End-clients.HungSince >= limit
		d.add(neverEnded || service.HealedHang >= j.recoveryLimit || 2*service.LongestHang > j.s.End,
			"the clients hung inside their ops for %v, and completed none; a client needs a timeout", service.LongestHang.Round(time.Second))
	}
	if clients.OK == 0 {
		return
	}
	service.doubtFs(d)
	if under := service.UnderFaults; under.Completed >= minOpsUnderFaults && under.OK == 0 {
		d.add(false, "none of the %d client ops under a fault succeeded, so the checker judged only the time between faults", under.Completed)
	}
	j.doubtRecovery(d)
}

func (j *Judge) doubtRecovery(d *doubts) {
	clients, service := &j.s.Clients, &j.s.Service
	outage, failing := service.Unrecovered.Round(time.Second), clients.LastFailure-clients.LastOK
	switch {
	case j.Found(Unavailable):
	// Some healing needs a cluster that works, so a dead one is never healed.
	case failing >= lastOutage && j.faults.Awaits(service.FailedHealing):
		d.add(true, "the clients failed for the last %v, and %s could not heal the cluster; it may be stuck for good",
			failing.Round(time.Second), fault.Spelt(service.FailedHealing))
	case service.Unrecovered < min(lastOutage, j.recoveryLimit):
	case service.Doubt != "":
		d.add(true, "the clients failed for %v and never recovered, which %s may explain, as nothing is known to heal it; "+
			"if it leaves nothing behind, list it under :one-shot", outage, service.Doubt)
	default:
		d.add(true, "the clients failed for %v with every fault healed, and never recovered; that is too little to call a finding", outage)
	}
}

// doubtFs takes a run with no successful write, or no successful read, to have given its checker nothing.
func (s *service) doubtFs(d *doubts) {
	for _, never := range s.ByF {
		if never.OK == 0 && never.Completed >= minTries {
			alike := func(t tally) bool { return t.OK > 0 && reads.MatchString(t.F) == reads.MatchString(never.F) }
			d.add(!slices.ContainsFunc(s.ByF, alike), "no %s ever succeeded, of %d", fault.Spelt(never.F), never.Completed)
		}
	}
}

func (j *Judge) doubtStats(d *doubts) {
	if j.s.NeverSucceeded != nil {
		d.add(true, "only checker/stats is invalid, as no %s ever succeeded; that is about the test, and no bug in the database",
			strings.Join(j.s.NeverSucceeded, " or "))
	}
}
