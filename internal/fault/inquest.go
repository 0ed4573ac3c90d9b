package fault

import (
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault/naming"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

// MaxTrials is how many of the latest faults can still turn out not to have landed.
const MaxTrials = 64

// inquest checks faults that claim to have landed, against what their healing says and what the nodes show.
type inquest struct {
	Trials []trial  `cbor:"trials"`
	Nodes  []vitals `cbor:"nodes"`
}

// trial is a fault that has been neither confirmed nor refuted.
type trial struct {
	F       string          `cbor:"f"`
	Effect  protocol.Effect `cbor:"effect"`
	Victims []int           `cbor:"victims"`
	// It stood from Completed until Healing was invoked, which is timeline.End until then.
	Invoked   time.Duration `cbor:"invoked"`
	Completed time.Duration `cbor:"completed"`
	Healing   time.Duration `cbor:"healing"`
	// Said is what its healing's completion says of it.
	Said ruling `cbor:"said"`
	// Watched says that the nodes' events can speak for or against it, and haven't had their say.
	Watched bool `cbor:"watched"`
	// Ceased has, for each victim that has sent anything since, its usual sorts of message that it hasn't.
	Ceased map[int][]string `cbor:"ceased"`
	// Cut is set for a partition.
	Cut *crossing `cbor:"cut"`
}

// ruling is for a fault, or against it for a cause. The zero ruling is neither.
type ruling struct {
	Landed bool   `cbor:"landed"`
	Cause  string `cbor:"cause"`
}

// Refuted is a fault that was counted as landed, and hadn't.
type Refuted struct {
	F       string
	Invoked time.Duration
}

const (
	// Both of Jepsen's usual ways to kill and to pause go through grepkill!.
	blameGrepkill = "; Jepsen 0.3.12 and 0.3.13's grepkill! can match no process and report success"
	causeWell     = "its healing found nothing wrong, as with :already-running"
)

func (l *Ledger) openTrial(op Outcome) {
	if op.Failed {
		return
	}
	q := &l.s.Inquest
	t := trial{
		F: op.F, Effect: protocol.Effect(l.roles.of(op.F).Effect), Victims: op.Nodes,
		Invoked: op.Invoked, Completed: op.Completed, Healing: timeline.End,
	}
	if t.Cut = l.crossingOf(op.Op); t.Cut != nil {
		t.Effect = protocol.Partition
	}
	t.Watched = t.Cut != nil || t.Effect != protocol.Partition && len(t.Victims) > 0 && l.roles.hitsWhatIsWatched(op.F)
	if t.Effect != "" {
		q.Trials = append(q.Trials[max(0, len(q.Trials)+1-MaxTrials):], t)
	}
}

func (l *Ledger) isHealingOf(healing string, t *trial) bool {
	return slices.Contains(l.roles.of(t.F).HealedBy, healing)
}

// closeTrials ends the time in which a fault should show, as an op that may heal it begins.
func (l *Ledger) closeTrials(op Op) {
	kills := protocol.Effect(l.roles.of(op.F).Effect) == protocol.Kill
	for i := range l.s.Inquest.Trials {
		t := &l.s.Inquest.Trials[i]
		// A nemesis may replace one partition by the next, and any healing op may be this fault's.
		// A kill ends a pause too: the process that starts next isn't paused.
		if t.Healing == timeline.End && (l.isHealingOf(op.F, t) || len(l.roles.of(t.F).HealedBy) == 0 || op.F == t.F || kills && t.Effect == protocol.Pause) {
			t.Healing = op.Invoked
		}
	}
}

// hearHealing takes what a healing op says of the nodes that it came to.
func (l *Ledger) hearHealing(op Op) {
	well, allWell := naming.AlreadyWell(op.Result)
	for i := range l.s.Inquest.Trials {
		t := &l.s.Inquest.Trials[i]
		if t.Healing != op.Invoked || !l.isHealingOf(op.F, t) {
			continue
		}
		victims := l.catalogue.Names(t.Victims)
		if allWell || len(victims) > 0 && !slices.ContainsFunc(victims, func(node string) bool { return !slices.Contains(well, node) }) {
			t.Said.Cause = causeWell
		} else {
			t.Said.Landed = slices.ContainsFunc(victims, func(node string) bool { return saysStarted(op.Result, node) })
		}
	}
}

// saysStarted knows what Jepsen's start-daemon! returns when it finds no process.
func saysStarted(result edn.Value, node string) bool {
	said, _ := result.Get(node)
	return said.Name() == "started"
}

// Conclude rules on the faults that it can, and returns those that didn't land. seen says how far a
// node's events have been witnessed. Once the run is over, a fault that is Discredited gets no benefit of the doubt.
func (l *Ledger) Conclude(seen func(node int) time.Duration, over bool) (refuted []Refuted) {
	q := &l.s.Inquest
	rule := func(judge func(*trial) ruling) {
		left := 0
		// With no agent most trials stay undecided, so they are judged in place.
		for i := range q.Trials {
			switch t, verdict := &q.Trials[i], judge(&q.Trials[i]); {
			case verdict.Landed:
				l.tally(t.F).Confirmed++
			case verdict.Cause != "":
				l.refute(t, verdict.Cause)
				refuted = append(refuted, Refuted{t.F, t.Invoked})
			case left == i:
				left++
			default:
				q.Trials[left], left = *t, left+1
			}
		}
		q.Trials = q.Trials[:left]
	}
	rule(func(t *trial) ruling {
		if t.Watched {
			// The nodes know better than the healing, which can't tell a kill that missed from one that a supervisor undid.
			if verdict := q.examine(t, seen); verdict != (ruling{}) || t.Watched && !over {
				return verdict
			}
		}
		return t.Said
	})
	if over {
		rule(func(t *trial) ruling {
			if l.Discredited(t.F) {
				return ruling{Cause: l.tally(t.F).Cause}
			}
			return ruling{}
		})
	}
	return refuted
}

func (l *Ledger) refute(t *trial, cause string) {
	l.s.Counts.Landed--
	l.s.Counts.Ineffective++
	tally := l.tally(t.F)
	tally.Landed, tally.Refuted = tally.Landed-1, tally.Refuted+1
	if t.Effect != protocol.Partition && cause != tally.Cause {
		cause += blameGrepkill
	}
	tally.Cause = cause
}
