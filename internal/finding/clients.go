package finding

import (
	"fmt"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
)

const (
	// minOutageOps keeps a slow client's few unlucky ops from passing for an outage.
	minOutageOps = 5
	// maxThreads and maxFs bound what is kept of the clients.
	maxThreads = 1 << 12
	maxFs      = 256
)

// Clients is how the client ops have fared.
type Clients struct {
	Invoked int64 `cbor:"invoked"`
	OK      int64 `cbor:"ok"`
	// FirstOK, LastOK and LastFailure are the times of completions.
	FirstOK     time.Duration `cbor:"first-ok"`
	LastOK      time.Duration `cbor:"last-ok"`
	LastFailure time.Duration `cbor:"last-failure"`
	// Hung says that most clients have been inside an op since HungSince, and that none has completed one.
	Hung      bool          `cbor:"hung"`
	HungSince time.Duration `cbor:"hung-since"`
	// Outage counts the ops that have failed in a row, from OutageStart on, with nothing left to heal.
	Outage      int           `cbor:"outage"`
	OutageStart time.Duration `cbor:"outage-start"`
	// OutageF is their :f, if they all have the same.
	OutageF string `cbor:"outage-f,omitempty"`
}

// service is what else a verdict needs to know of the clients.
type service struct {
	ByF []tally `cbor:"by-f"`
	// UnderFaults counts the ops that completed while a fault was waiting for its healing.
	UnderFaults tally `cbor:"under-faults"`
	// Threads has true for those that have been seen, and ThreadCount counts them.
	Threads     []bool `cbor:"threads"`
	ThreadCount int    `cbor:"thread-count"`
	InFlight    int    `cbor:"in-flight"`
	// LongestHang is in all, and HealedHang on a cluster that was healed.
	LongestHang time.Duration `cbor:"longest-hang"`
	HealedHang  time.Duration `cbor:"healed-hang"`
	// Unrecovered is the longest outage since the last success, and Doubt any fault that could explain it.
	Unrecovered time.Duration `cbor:"unrecovered"`
	Doubt       string        `cbor:"doubt"`
	// FailedHealing is the :f of an op that should have healed and did not, since the last success and its own.
	FailedHealing string `cbor:"failed-healing,omitempty"`
}

type tally struct {
	F         string `cbor:"f"`
	Completed int64  `cbor:"completed"`
	OK        int64  `cbor:"ok"`
}

func (t *tally) count(typ edn.OpType) {
	if t.Completed++; typ == edn.OK {
		t.OK++
	}
}

func (s *service) tallyOf(f string) *tally {
	for i := range s.ByF {
		if s.ByF[i].F == f {
			return &s.ByF[i]
		}
	}
	if len(s.ByF) == maxFs {
		return &tally{}
	}
	s.ByF = append(s.ByF, tally{F: f})
	return &s.ByF[len(s.ByF)-1]
}

// Clients returns how the client ops have fared.
func (j *Judge) Clients() Clients { return j.s.Clients }

// AddClientOp takes an entry of one of the test's threads.
func (j *Judge) AddClientOp(thread int, f string, typ edn.OpType, at time.Duration) {
	seen, service := &j.s.Clients, &j.s.Service
	if typ == edn.Invoke {
		seen.Invoked++
		service.InFlight++
		service.meetThread(thread % maxThreads)
	} else {
		j.endHang(at)
		service.InFlight = max(0, service.InFlight-1)
		j.addCompletion(f, typ, at)
	}
	if !seen.Hung && 2*service.InFlight > service.ThreadCount {
		seen.Hung, seen.HungSince = true, at
	}
}

func (s *service) meetThread(thread int) {
	for len(s.Threads) <= thread {
		s.Threads = append(s.Threads, false)
	}
	if !s.Threads[thread] {
		s.Threads[thread], s.ThreadCount = true, s.ThreadCount+1
	}
}

func (j *Judge) addCompletion(f string, typ edn.OpType, at time.Duration) {
	seen, service := &j.s.Clients, &j.s.Service
	service.tallyOf(f).count(typ)
	wellness, doubt := j.faults.Wellness()
	if _, busy := j.faults.Busy(); wellness == fault.Harmed && !busy {
		service.UnderFaults.count(typ)
	}
	if typ != edn.OK {
		seen.LastFailure = max(seen.LastFailure, at)
		if seen.OK > 0 && wellness != fault.Harmed {
			j.watchOutage(f, at, doubt)
		}
		return
	}
	if seen.OK++; seen.OK == 1 {
		seen.FirstOK = at
	}
	seen.LastOK, seen.Outage, service.Unrecovered, service.FailedHealing = max(seen.LastOK, at), 0, 0, ""
}

func (s *service) noteHealing(op fault.Outcome) {
	if op.Failed || op.Ineffective {
		s.FailedHealing = op.F
	} else if op.F == s.FailedHealing {
		s.FailedHealing = ""
	}
}

// noteHang measures a hang up to a time.
func (j *Judge) noteHang(until time.Duration) {
	if seen, service := &j.s.Clients, &j.s.Service; seen.Hung && until-seen.HungSince > service.HealedHang {
		service.LongestHang = max(service.LongestHang, until-seen.HungSince)
		if j.s.Alone {
			service.HealedHang = max(service.HealedHang, until-max(seen.HungSince, j.s.AloneSince))
		}
	}
}

func (j *Judge) endHang(at time.Duration) {
	j.noteHang(at)
	j.s.Clients.Hung = false
}

// NemesisBegan takes an op's invocation.
func (j *Judge) NemesisBegan(op fault.Op) {
	if !j.faults.Idle(op.F) {
		j.noteHang(op.Invoked)
		j.s.Clients.Outage, j.s.Alone = 0, false
	}
}

func (j *Judge) watchOutage(f string, failedAt time.Duration, doubt string) {
	seen, service := &j.s.Clients, &j.s.Service
	if seen.Outage++; seen.Outage == 1 {
		seen.OutageStart, seen.OutageF = failedAt, f
	} else if f != seen.OutageF {
		seen.OutageF = ""
	}
	if seen.Outage < minOutageOps {
		return
	}
	length := failedAt - seen.OutageStart
	if length > service.Unrecovered {
		service.Unrecovered, service.Doubt = length, doubt
	}
	if length >= j.recoveryLimit && doubt == "" {
		j.report(protocol.Finding{
			Kind: Unavailable, Summary: "no client op succeeded, though every fault was healed", Time: failedAt,
			Evidence: fmt.Sprintf("%d ops in a row failed between %v and %v; the last success was at %v",
				seen.Outage, seen.OutageStart, failedAt, seen.LastOK),
		}, j.tellOutage)
		seen.Outage = 0
	}
}
