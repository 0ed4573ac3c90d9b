package replay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// Player plays a script to one run. An op's decision is its position, plus one.
type Player struct {
	test   *fault.Catalogue
	canArm bool
	s      playerState
}

type playerState struct {
	Script Script `cbor:"script"`
	// Next is the position of the op to propose next, and Slip is how far it is put back.
	Next int           `cbor:"next"`
	Slip time.Duration `cbor:"slip"`
	// Freezes are the positions of the freezes with no strike that are still to come.
	Freezes []int `cbor:"freezes"`
	// Given is the last op to be proposed, until it has run or been refused.
	Given *given `cbor:"given"`
	// Took is how long each :f last took.
	Took map[string]time.Duration `cbor:"took"`
	// FreeAt is when the last op ended.
	FreeAt time.Duration `cbor:"free-at"`
	// Fired is the event that the next op was waiting for.
	Fired *protocol.Firing   `cbor:"fired"`
	Armed []protocol.Trigger `cbor:"armed"`
	// Misfires gives triggers new ids, since an agent fires each id once.
	Misfires int64 `cbor:"misfires"`
	// Owed counts the offered faults that nothing has healed.
	Owed int `cbor:"owed"`
	// Asked is the position of the offered op that the test is asked to prefer, and AskedAt since when.
	Asked   int           `cbor:"asked"`
	AskedAt time.Duration `cbor:"asked-at"`

	// Reached holds when each op before Next was proposed or passed over.
	Reached []time.Duration `cbor:"reached"`
	// Played holds the ops that ran, as they ran.
	Played     []Op     `cbor:"played"`
	Departures []string `cbor:"departures"`
	// Skipped counts the faults that the test didn't offer, or declined.
	Skipped int `cbor:"skipped"`
}

type given struct {
	Op      fault.Proposal   `cbor:"op"`
	Trigger *protocol.Firing `cbor:"trigger"`
}

func newPlayer(script Script, test *fault.Catalogue, canArm bool) *Player {
	script.Ops = slices.Clone(script.Ops)
	p := &Player{test, canArm, playerState{Script: script, Asked: -1, Took: map[string]time.Duration{}}}
	for i, op := range script.Ops {
		if op.OnlyFreezes() && canArm {
			p.s.Freezes = append(p.s.Freezes, i)
		}
	}
	p.passFreezes(0)
	return p
}

// Parts has the script too, so that a run can carry on without its file.
func (p *Player) Parts() []checkpoint.Part {
	return []checkpoint.Part{checkpoint.Value("player", 1, &p.s)}
}

// Observe sees the player's ops end, or be refused.
func (p *Player) Observe(v strategy.View, news strategy.News) {
	switch news := news.(type) {
	case strategy.Completed:
		if p.s.Given != nil && news.Decision == p.s.Given.Op.Decision {
			p.s.Given, p.s.FreeAt, p.s.Took[news.F] = nil, news.Completed, news.Completed-news.Invoked
		}
	case strategy.Dropped:
		if p.s.Given != nil && news.Refused {
			p.depart(v.Now(), "the test declined %v", p.s.Given.Op.F)
			p.skip(p.s.Script.Ops[p.s.Given.Op.Decision-1])
			p.s.Given = nil
		}
	}
}

// Plan gives the op that is due. One that another's op got in the way of is given again.
func (p *Player) Plan(v strategy.View, request protocol.Request) strategy.Plan {
	now := request.Time
	plan := strategy.Plan{Wake: now + params.poll}
	if v.Step().Phase != strategy.Proposed {
		p.ask(now)
	}
	if v.Free() && p.s.Given == nil {
		plan.Wake = min(p.propose(request), now+protocol.WindowLength)
	}
	if given := p.s.Given; v.Free() && given != nil {
		why := fmt.Sprintf("op %d of the schedule", given.Op.Decision)
		plan.Step = &strategy.Step{Op: new(given.Op), Trigger: given.Trigger, Why: why, Unscored: true}
	}
	plan.Wake = min(plan.Wake, p.arm(now))
	plan.Triggers, plan.Prefer = p.s.Armed, p.preferred()
	return plan
}

// propose gives an op if one is due, and otherwise says when to look again.
func (p *Player) propose(request protocol.Request) time.Duration {
	now := request.Time
	if p.Ended() {
		return p.healOffered(request)
	}
	op, due, fired := p.s.Script.Ops[p.s.Next], p.due(p.s.Next), p.s.Fired
	patience := cmp.Or(p.s.Script.Patience, Patience)
	switch waiting := p.awaitsEvent(); {
	case waiting && now < due+patience:
		return due + patience
	case waiting:
		p.depart(now, "%v went ahead after %v without %s", op.F, patience, op.On.Kind)
		p.s.Slip += patience
	case now < due && fired == nil:
		return due
	case op.On != nil && fired == nil:
		p.depart(now, "%v didn't wait for %s, as the test can't arm triggers", op.F, op.On.Kind)
	}
	if op.Offered {
		// The wait for the event is over, however long that for the offer takes.
		p.s.Script.Ops[p.s.Next].On = nil
		return p.proposeOffer(op, request)
	}
	proposal := p.proposal(op)
	if op.At, op.On = now, nil; fired != nil {
		op.At, op.On = min(now, fired.Time), EventOf(fired)
	}
	p.give(op, given{proposal, fired}, now)
	return now
}

// proposal is that of the next op.
func (p *Player) proposal(op Op) fault.Proposal {
	listed := p.test.Fault(op.F.Name())
	return fault.Proposal{
		Decision: int64(p.s.Next + 1), F: op.F, Value: op.Value, HasValue: listed == nil || len(listed.Values) > 0, Offer: fault.NotOffered,
	}
}

func (p *Player) give(played Op, op given, now time.Duration) {
	// An agent's clock may put an event before the op that armed its trigger.
	if len(p.s.Played) > 0 {
		played.At = max(played.At, p.s.Played[len(p.s.Played)-1].At)
	}
	p.s.Played, p.s.Given = append(p.s.Played, played), &op
	p.advance(now)
}

func (p *Player) skip(op Op) {
	if op.Harms(p.test) {
		p.s.Skipped++
	}
}

func (p *Player) advance(now time.Duration) {
	p.s.Next, p.s.Fired, p.s.Reached = p.s.Next+1, nil, append(p.s.Reached, now)
	p.passFreezes(now)
}

func (p *Player) passFreezes(now time.Duration) {
	if ops := p.s.Script.Ops; p.s.Next < len(ops) && ops[p.s.Next].OnlyFreezes() {
		p.advance(now)
	}
}

func (p *Player) due(position int) time.Duration { return p.s.Script.Ops[position].At + p.s.Slip }

func (p *Player) depart(now time.Duration, format string, args ...any) {
	p.s.Departures = append(p.s.Departures, fmt.Sprintf("at %v, ", now.Round(time.Millisecond))+fmt.Sprintf(format, args...))
}

// Departures say where the run has differed from the script.
func (p *Player) Departures() []string { return p.s.Departures }

// Played returns the ops that have run, with the times, events and values that they had.
func (p *Player) Played() []Op { return p.s.Played }

// Reached returns how many of the script's ops had had their turn by a time.
func (p *Player) Reached(by time.Duration) int {
	n, _ := slices.BinarySearch(p.s.Reached, by+1)
	return n
}

// Ended reports whether every op has had its turn.
func (p *Player) Ended() bool { return p.s.Next == len(p.s.Script.Ops) }

// Missed counts the faults that were skipped, or have not had their turn.
func (p *Player) Missed() int {
	missed := p.s.Skipped
	for _, op := range p.s.Script.Ops[p.s.Next:] {
		if op.Harms(p.test) {
			missed++
		}
	}
	return missed
}
