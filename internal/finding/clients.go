package finding

import (
	"fmt"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

const (
	// A run says little when fewer than one client op in this many succeeds.
	minSuccessShare = 20
	// minOutageOps keeps a slow client's few unlucky ops from passing for an outage.
	minOutageOps = 5
)

// Clients is how the client ops have fared.
type Clients struct {
	Invoked int64 `cbor:"invoked"`
	OK      int64 `cbor:"ok"`
	// LastOK and LastFailure are the times of the latest completions.
	LastOK      time.Duration `cbor:"last-ok"`
	LastFailure time.Duration `cbor:"last-failure"`
	// Outage counts the ops that have failed in a row, from OutageStart on, with nothing wrong.
	Outage      int           `cbor:"outage"`
	OutageStart time.Duration `cbor:"outage-start"`
}

func (c *Clients) tooFewSucceeded() bool { return c.OK*minSuccessShare < max(c.Invoked, 1) }

// Clients returns how the client ops have fared.
func (j *Judge) Clients() Clients { return j.s.Clients }

// AddClientOp takes an entry of a client's.
func (j *Judge) AddClientOp(typ edn.OpType, at time.Duration) {
	seen := &j.s.Clients
	switch typ {
	case edn.Invoke:
		seen.Invoked++
	case edn.OK:
		seen.OK++
		seen.LastOK, seen.Outage = max(seen.LastOK, at), 0
	default:
		seen.LastFailure = max(seen.LastFailure, at)
		j.watchOutage(at)
	}
}

// NemesisBegan says that the cluster is no longer left alone.
func (j *Judge) NemesisBegan() { j.s.Clients.Outage = 0 }

func (j *Judge) watchOutage(failedAt time.Duration) {
	seen := &j.s.Clients
	if seen.OK == 0 || !j.faults.Healed() {
		return
	}
	if seen.Outage++; seen.Outage == 1 {
		seen.OutageStart = failedAt
	}
	if seen.Outage >= minOutageOps && failedAt-seen.OutageStart >= j.recoveryLimit {
		j.report(protocol.Finding{
			Kind: Unavailable, Summary: "no client op succeeded, though every fault was healed", Time: failedAt,
			Evidence: fmt.Sprintf("%d ops in a row failed between %v and %v; the last success was at %v",
				seen.Outage, seen.OutageStart, failedAt, seen.LastOK),
		})
		seen.Outage = 0
	}
}
