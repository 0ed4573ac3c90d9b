package schedule

import (
	"slices"
	"time"

	"qnemesis/nemesis"
)

const (
	// offerPatience is how long an op waits to be offered before it is skipped.
	offerPatience = 5 * time.Second
	// redrawPatience is how long the test has to offer the preferred value, before another will do.
	redrawPatience = 300 * time.Millisecond
)

// ask moves the preference on to the next offered op. It stays while a proposal
// stands, or the test might withdraw the very offer that was taken.
func (p *Player) ask(now time.Duration) {
	if p.phase == proposed || p.asked >= p.next {
		return
	}
	p.asked, p.askedAt = len(p.ops), now
	if i := slices.IndexFunc(p.ops[p.next:], func(op Op) bool { return op.Offered }); i >= 0 {
		p.asked = p.next + i
	}
}

func (p *Player) preferred() *nemesis.Offer {
	if p.asked < 0 || p.asked >= len(p.ops) {
		return nil
	}
	return &nemesis.Offer{F: p.ops[p.asked].F, Value: p.ops[p.asked].Value}
}

func (p *Player) proposeOffer(op Op, request nemesis.Request) time.Duration {
	now, due := request.Time, p.due(p.next)
	p.ask(now)
	at := closestOffer(op, request.Offers)
	exact := at >= 0 && request.Offers[at].Value.Name() == op.Value.Name()
	switch {
	case at < 0 && op.Heals && p.owed == 0:
		// The recorded run needed several tries to heal, or had a fault that this one lacks.
		p.advance(now)
		return p.propose(request)
	case at < 0 && now < due+offerPatience, !exact && now < p.askedAt+redrawPatience:
		return now + poll
	}
	p.slip += max(0, now-due)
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
func closestOffer(op Op, offers []nemesis.Offer) int {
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
func (p *Player) healOffered(request nemesis.Request) time.Duration {
	at := slices.IndexFunc(request.Offers, func(offer nemesis.Offer) bool { return offer.Heals })
	if p.owed > 0 && at >= 0 && request.Time >= p.until {
		p.ops = append(p.ops, Op{F: request.Offers[at].F, Value: request.Offers[at].Value, Offered: true, Heals: true})
		p.giveOffer(request, at)
	}
	return request.Time + nemesis.WindowLength
}

func (p *Player) giveOffer(request nemesis.Request, at int) {
	offer := request.Offers[at]
	if p.owed++; offer.Heals {
		p.owed = max(0, p.owed-2)
	}
	played := Op{At: request.Time, F: offer.F, Value: offer.Value, Offered: true, Heals: offer.Heals}
	p.give(played, nemesis.Op{F: offer.F, Value: &offer.Value}, &at, request.Time)
}
