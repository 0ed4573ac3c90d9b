package nemesis

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"qnemesis/edn"
	"qnemesis/timeline"
)

const (
	// A run says little when fewer than one client op in this many succeeds.
	minSuccessShare = 20
	// defaultRecoveryLimit is how long a healed cluster may give its clients nothing before that is a finding.
	defaultRecoveryLimit = time.Minute
	// minOutageOps keeps a slow client's few unlucky ops from passing for an outage.
	minOutageOps = 5
	// The clients are starving while under starvingShare of their ops succeed, over about clientMemory.
	starvingShare = 0.25
	clientMemory  = 30 * time.Second
)

// clients is how the client ops have fared.
type clients struct {
	Invoked, OK int64
	// LastOK and LastFailure are the times of the latest completions.
	LastOK, LastFailure time.Duration
	// InStep counts the ops of the step so far.
	InStep ByType
	// Lately and LatelyOK count the ops that completed and succeeded, forgetting them over clientMemory.
	Lately, LatelyOK float64
	// Outage counts the ops that have failed in a row, from OutageStart on, with nothing wrong.
	Outage      int
	OutageStart time.Duration
}

func (c *clients) tooFewSucceeded() bool { return c.OK*minSuccessShare < max(c.Invoked, 1) }

func (c *clients) noteStep(elapsed time.Duration) {
	kept := math.Exp(-elapsed.Seconds() / clientMemory.Seconds())
	c.Lately = c.Lately*kept + float64(c.InStep.OK+c.InStep.Fail+c.InStep.Info)
	c.LatelyOK = c.LatelyOK*kept + float64(c.InStep.OK)
}

func (c *clients) starving() bool { return c.LatelyOK < starvingShare*c.Lately }

func (r *Run) addClientOp(op *edn.Op, at time.Duration) {
	// A crashed process comes back with its number raised by the concurrency.
	node := int(op.Process%int64(r.s.Setup.Concurrency)) % len(r.s.Setup.Nodes)
	r.place(node, timeline.Event{Time: at, Kind: r.kindOf(opKind{f: op.F, typ: op.Type})})
	r.s.Coverage.countClientOp(node, op.Type, at)
	seen := &r.s.Clients
	seen.InStep.Count(op.Type)
	switch op.Type {
	case edn.Invoke:
		seen.Invoked++
	case edn.OK:
		r.paceSuccess(at)
		r.s.InStep.Work[node]++
		seen.OK++
		seen.LastOK, seen.Outage = max(seen.LastOK, at), 0
		r.s.Episode.clientSucceeded(at)
	default:
		seen.LastFailure = max(seen.LastFailure, at)
		r.watchOutage(at)
	}
}

// healed reports whether nothing that the nemesis did is still in force. After
// an offered fault that nothing healed, that can't be known.
func (r *Run) healed() bool {
	return r.s.Busy.F == "" && r.s.Condition.healed() && !r.s.OfferedFault
}

func (r *Run) recoveryLimit() time.Duration {
	return cmp.Or(r.s.Setup.RecoveryLimit, defaultRecoveryLimit)
}

// watchOutage reads only the history, so every strategy is judged alike.
func (r *Run) watchOutage(failedAt time.Duration) {
	seen := &r.s.Clients
	if seen.OK == 0 || !r.healed() {
		return
	}
	if seen.Outage++; seen.Outage == 1 {
		seen.OutageStart = failedAt
	}
	if seen.Outage >= minOutageOps && failedAt-seen.OutageStart >= r.recoveryLimit() {
		r.report(Finding{
			Kind: "unavailable", Summary: "no client op succeeded, though every fault was healed", Time: failedAt,
			Evidence: fmt.Sprintf("%d ops in a row failed between %v and %v; the last success was at %v",
				seen.Outage, seen.OutageStart, failedAt, seen.LastOK),
		})
		seen.Outage = 0
	}
}
