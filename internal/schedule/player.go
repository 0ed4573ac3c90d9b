package schedule

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// Patience is how long a strike waits for its event before it goes ahead without.
const Patience = 30 * time.Second

const (
	poll = 100 * time.Millisecond
	// lookahead arms a trigger along with the op before it, as its event may come while that op runs.
	lookahead = time.Second
)

type phase uint8

const (
	free phase = iota
	proposed
	running
)

// Player plays a schedule to one run, in order. When an op has to wait for its
// event or offer, the rest are put back by as much. It is not safe for concurrent use.
type Player struct {
	test  nemesis.Setup
	until time.Duration
	ops   []Op
	// next is the position of the op to propose next, and slip is how far it is put back.
	next int
	slip time.Duration
	// freezes are the positions of the freezes with no strike that are still to come.
	freezes []int

	phase    phase
	proposal nemesis.Decision
	// invoked is when the running op began, and took is how long each :f last took.
	invoked time.Duration
	took    map[string]time.Duration
	// fired is the event that the next op was waiting for.
	fired *nemesis.Firing
	armed []nemesis.Trigger
	// misfires gives triggers new ids, since an agent fires each id once.
	misfires int64
	// owed counts the offered faults that nothing has healed.
	owed int
	// asked is the position of the offered op that the test is asked to prefer, and askedAt since when.
	asked   int
	askedAt time.Duration

	// reached holds when each op before next was proposed or passed over.
	reached []time.Duration
	// played holds the ops that ran, as they ran.
	played     []Op
	departures []string
	// skipped counts the faults that the test didn't offer, or declined.
	skipped int
}

// NewPlayer returns a player for a test, or an error if the test doesn't allow the schedule.
func NewPlayer(s Schedule, test nemesis.Setup) (*Player, error) {
	s, err := s.Checked(test)
	if err != nil {
		return nil, err
	}
	p := &Player{test: test, until: s.Until, ops: s.Ops, asked: -1, took: map[string]time.Duration{}}
	for i, op := range s.Ops {
		if op.onlyFreezes() && test.Triggers {
			p.freezes = append(p.freezes, i)
		}
	}
	p.passFreezes(0)
	return p, nil
}

// AddOps follows the history, to see its ops begin and end.
func (p *Player) AddOps(_ int64, ops []edn.Op) error {
	for i := range ops {
		switch op := &ops[i]; {
		case op.Process != edn.Nemesis:
		case p.phase == running:
			p.phase, p.took[p.proposal.Op.F.Name()] = free, op.Time-p.invoked
		case p.phase == proposed && op.Decision == p.proposal.Op.Decision:
			p.phase, p.invoked = running, op.Time
		}
	}
	return nil
}

// Next gives the op that is due, until the history shows it.
func (p *Player) Next(request nemesis.Request) (nemesis.Decision, error) {
	now := request.Time
	if p.phase == proposed && request.Declined == p.proposal.Op.Decision {
		p.depart(now, "the test declined %v", p.proposal.Op.F)
		p.phase = free
		p.skip(p.ops[request.Declined-1])
	}
	wake := now + poll
	p.ask(now)
	if p.phase == free {
		wake = min(p.propose(request), now+nemesis.WindowLength)
	}
	decision := nemesis.Decision{WaitUntil: min(wake, p.arm(now))}
	if p.phase == proposed {
		decision = p.proposal
	}
	decision.Triggers, decision.Prefer = p.armed, p.preferred()
	return decision, nil
}

// propose makes the proposal if an op is due, and otherwise says when to look again.
func (p *Player) propose(request nemesis.Request) time.Duration {
	now := request.Time
	if p.next == len(p.ops) {
		return p.healOffered(request)
	}
	op, due := p.ops[p.next], p.due(p.next)
	switch waiting := p.awaitsEvent(); {
	case waiting && now < due+Patience:
		return due + Patience
	case waiting:
		p.depart(now, "%v went ahead after %v without %s", op.F, Patience, op.On.Kind)
		p.slip += Patience
	case now < due && p.fired == nil:
		return due
	case op.On != nil && p.fired == nil:
		p.depart(now, "%v didn't wait for %s, as the test can't arm triggers", op.F, op.On.Kind)
	}
	if op.Offered {
		return p.proposeOffer(op, request)
	}
	value := &op.Value
	if fault := faultNamed(p.test, op.F); fault != nil && len(fault.Values) == 0 {
		value = nil
	}
	if op.At, op.On = now, nil; p.fired != nil {
		op.At, op.On = min(now, p.fired.Time), &Event{p.fired.Kind, p.fired.Node, p.fired.Frozen}
	}
	p.give(op, nemesis.Op{F: op.F, Value: value, Trigger: p.fired}, nil, now)
	return now
}

func (p *Player) give(played Op, op nemesis.Op, offer *int, now time.Duration) {
	// An agent's clock may put an event before the op that armed its trigger.
	if len(p.played) > 0 {
		played.At = max(played.At, p.played[len(p.played)-1].At)
	}
	p.played = append(p.played, played)
	op.Type, op.Decision = edn.Keyword("info"), int64(p.next+1)
	p.phase, p.proposal = proposed, nemesis.Decision{Op: &op, At: &now, Offer: offer}
	p.advance(now)
}

func (p *Player) skip(op Op) {
	if op.Harms(p.test) {
		p.skipped++
	}
}

func (p *Player) advance(now time.Duration) {
	p.next, p.fired, p.reached = p.next+1, nil, append(p.reached, now)
	p.passFreezes(now)
}

func (p *Player) passFreezes(now time.Duration) {
	if p.next < len(p.ops) && p.ops[p.next].onlyFreezes() {
		p.advance(now)
	}
}

func (p *Player) due(position int) time.Duration { return p.ops[position].At + p.slip }

func (p *Player) depart(now time.Duration, format string, args ...any) {
	p.departures = append(p.departures, fmt.Sprintf("at %v, ", now.Round(time.Millisecond))+fmt.Sprintf(format, args...))
}

// Departures say where the run has differed from the schedule.
func (p *Player) Departures() []string { return p.departures }

// Played returns the ops that have run, with the times, events and values that they had.
func (p *Player) Played() []Op { return p.played }

// Reached returns how many of the schedule's ops had had their turn by a time.
func (p *Player) Reached(by time.Duration) int {
	n, _ := slices.BinarySearch(p.reached, by+1)
	return n
}

// Missed counts the faults that were skipped, or have not had their turn.
func (p *Player) Missed() int { return p.skipped + Schedule{Ops: p.ops[p.next:]}.Faults(p.test) }
