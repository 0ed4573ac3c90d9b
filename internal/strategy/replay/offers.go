package replay

import (
	"slices"
	"time"

	"qnemesis/internal/protocol"
)

// ask moves the preference on to the next offered op. It must stay while a proposal
// stands, or the test might withdraw the very offer that was taken.
func (p *Player) ask(now time.Duration) {
	if p.s.Asked >= p.s.Next {
		return
	}
	p.s.Asked, p.s.AskedAt = len(p.s.Script.Ops), now
	if i := slices.IndexFunc(p.s.Script.Ops[p.s.Next:], func(op Op) bool { return op.Offered }); i >= 0 {
		p.s.Asked = p.s.Next + i
	}
}

func (p *Player) preferred() *protocol.Offer {
	if p.s.Asked < 0 || p.s.Asked >= len(p.s.Script.Ops) {
		return nil
	}
	return &protocol.Offer{F: p.s.Script.Ops[p.s.Asked].F, Value: p.s.Script.Ops[p.s.Asked].Value}
}

func (p *Player) proposeOffer(op Op, request protocol.Request) time.Duration {
	now, due := request.Time, max(p.due(p.s.Next), p.s.FreeAt)
	p.ask(now)
	at := closestOffer(op, request.Offers)
	exact := at >= 0 && request.Offers[at].Value.Name() == op.Value.Name()
	switch {
	case at < 0 && op.Heals && p.s.Owed == 0:
		// The recorded run needed several tries to heal, or had a fault that this one lacks.
		p.advance(now)
		return p.propose(request)
	case at < 0 && now < due+params.offerPatience, !exact && now < p.s.AskedAt+params.redrawPatience:
		return now + params.poll
	}
	p.s.Slip += max(0, now-due)
	if at < 0 {
		p.depart(now, "%v %v was skipped, as the test didn't offer it", op.F, op.Value)
		p.skip(op)
		p.advance(now)
		return p.propose(request)
	}
	if !exact {
		p.depart(now, "%v took the value that the test offered, %v", op.F, request.Offers[at].Value)
	}
	p.giveOffer(request, at)
	return now
}

// closestOffer finds the op itself, or else the only offer with its :f, as a generator draws its own values.
func closestOffer(op Op, offers []protocol.Offer) int {
	var alike []int
	for i, offer := range offers {
		if offer.F.Name() != op.F.Name() {
			continue
		}
		if alike = append(alike, i); offer.Value.Name() == op.Value.Name() {
			return i
		}
	}
	if len(alike) == 1 {
		return alike[0]
	}
	return -1
}

// healOffered ends a schedule that leaves offered faults in force.
func (p *Player) healOffered(request protocol.Request) time.Duration {
	at := slices.IndexFunc(request.Offers, func(offer protocol.Offer) bool { return offer.Heals })
	if p.s.Owed > 0 && at >= 0 && request.Time >= p.s.Script.Until+p.s.Slip {
		p.s.Script.Ops = append(p.s.Script.Ops, Op{F: request.Offers[at].F, Value: request.Offers[at].Value, Offered: true, Heals: true})
		p.giveOffer(request, at)
	}
	return request.Time + protocol.WindowLength
}

func (p *Player) giveOffer(request protocol.Request, at int) {
	offer := request.Offers[at]
	if p.s.Owed++; offer.Heals {
		p.s.Owed = max(0, p.s.Owed-2)
	}
	played := Op{At: request.Time, F: offer.F, Value: offer.Value, Offered: true, Heals: offer.Heals}
	proposal := p.proposal(played)
	proposal.Offer = at
	p.give(played, given{Op: proposal}, request.Time)
}
