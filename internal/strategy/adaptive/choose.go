package adaptive

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy/episode"
	"qnemesis/learner"
)

// option is something that the learner can choose.
type option struct {
	choice fault.Choice
	aim    aim
	// goal is set for going back to an occasion.
	goal *journey
}

// situation has an option for each of the learner's actions.
type situation struct {
	learner.Situation
	options []option
	// leads says that no round is under way. A fault then gets this length, which is of this scale.
	leads  bool
	scale  int
	length time.Duration
}

const goBack = "(go back)"

func (p *planner) situation(t turn) (now situation) {
	if now.leads = !p.inRound(); now.leads {
		now.scale, now.length = p.campaign.scales.due(t.Setup()), bounded(protocol.WindowLength, t.Setup())
		if lengths, _ := spanOf(now.scale, t.Setup()); p.uses(protocol.Pace) {
			now.length = lengths.draw(p.steps.Random)
		}
	}
	choices := slices.DeleteFunc(slices.Clone(t.all), func(c fault.Choice) bool {
		return slices.ContainsFunc(p.s.Holds, func(h hold) bool { return t.ends(h, c) })
	})
	if p.uses(protocol.Masking) {
		choices = fault.Sensible(choices)
	}
	add := func(o option, weight float64) {
		now.options, now.Actions = append(now.options, o), append(now.Actions, p.campaign.learned.action(o.choice, o.aim, weight))
	}
	// However poorly a length suits the test's faults, doing nothing mustn't take their turn.
	best := 0.0
	for _, choice := range choices {
		if choice.Move == fault.Inject && now.leads {
			best = max(best, p.weigh(t, now, choice, anywhere))
		}
	}
	for _, choice := range choices {
		for _, at := range p.aimsOf(t, choice) {
			weight := p.weigh(t, now, choice, at.aim)
			if choice.Move == fault.Inject && now.leads {
				weight /= best
			}
			add(option{choice: choice, aim: at.aim}, at.share*choice.Share*weight)
		}
	}
	if goal, worth := p.bestJourney(t); goal != nil {
		add(option{choice: fault.Choice{Group: goBack, Name: goBack}, goal: goal}, 1+params.returnWeight*worth)
	}
	now.Features = p.features(t, now)
	return now
}

// weigh is the prior of a kind of choice. It keeps the cluster at work, since most bugs need progress to show.
func (p *planner) weigh(t turn, now situation, c fault.Choice, at aim) float64 {
	test := t.Faults().Condition()
	switch {
	case c.Move == fault.Rest:
		return params.restWeight
	case c.Heals && now.leads:
		return params.healWeight * params.healWeight // it is overdue
	case c.Heals:
		return params.healWeight
	case c.Move == fault.TakeOffer && !now.leads:
		return params.offerWeight
	case c.Move == fault.TakeOffer:
		return 1
	case !now.leads && stopsCluster(test, c, at):
		return params.wideWeight
	case !now.leads:
		return 1
	case effectOf(test, c) == protocol.Kill && !stopsCluster(test, c, at) && p.canStrike(t):
		return params.wideWeight // strikes make the brief ones at better moments, and a long one rules them out
	}
	return suits(now.length, effectOf(test, c), stopsCluster(test, c, at))
}

func effectOf(now fault.Condition, c fault.Choice) protocol.Effect {
	if c.Move != fault.Inject {
		return ""
	}
	return now.Faults[c.Index].Effect
}

// stopsCluster guesses whether a fault would leave no majority. One whose nodes the test picks is taken to hit one.
func stopsCluster(now fault.Condition, c fault.Choice, at aim) bool {
	reach, nodes, impaired := c.Reach, len(now.Nodes), len(now.Impaired())
	switch effect := effectOf(now, c); {
	case effect == "":
		return false
	case c.Reach == fault.AnySubset:
		reach = nodes
	case !c.Targeted, effect == protocol.Partition && reach == nodes:
		reach = 1
	}
	if at == atLastVictims {
		return 2*max(reach, impaired) >= nodes
	}
	return 2*(reach+impaired) >= nodes
}

func (p *planner) choose(t turn, now situation) episode.Move {
	chances, values := p.campaign.learned.Learner.Policy(now.Situation)
	picked := p.drawFairly(now, chances)
	chosen := now.options[picked]
	p.s.Lesson = &lesson{Features: now.Features, Action: now.Actions[picked], Fresh: true}
	if chosen.goal != nil {
		return p.setOut(t, chosen.goal)
	}
	name, length := fmt.Sprint(chosen.choice.Name, chosen.aim), now.length
	if test := t.Faults().Condition(); !now.leads {
		length = p.companyLength(t, effectOf(test, chosen.choice), stopsCluster(test, chosen.choice, chosen.aim))
	}
	move := p.start(t, chosen.choice, chosen.aim, length)
	if p.s.Starting != nil && t.Faults().Lasts(chosen.choice.Group) {
		name += " for " + rounded(length)
		if now.leads && !p.s.Starting.Aside {
			p.takeScale(now.scale)
			p.lead(t, length)
		}
	}
	move.Why = fmt.Sprintf("%s, valued at %+.2f (the best was %+.2f), with a chance of %.0f%%%s", name, values[picked], slices.Max(values), 100*chances[picked], move.Why)
	return move
}

// start makes a move of a choice, which is to stand for a length if it is a fault.
func (p *planner) start(t turn, c fault.Choice, at aim, length time.Duration) episode.Move {
	move := p.steps.Take(t, c, t.offers, p.aimAt(p.preferredBy(at)), "")
	if move.Op != nil && !c.Heals {
		p.s.Starting = &leg{Group: c.Group, Name: c.Name, Aim: at, Length: length, Aside: standsAside(t, c)}
	}
	return move
}

// drawFairly keeps to the chances more closely than dice would: each action gains its chance as credit
// at every draw, and pays when it is taken. So what hasn't been tried in a setting soon is.
func (p *planner) drawFairly(now situation, chances []float64) int {
	l, setting := &p.campaign.learned, scaleCount+now.scale
	if !now.leads {
		lead := p.s.Holds[slices.IndexFunc(p.s.Holds, func(h hold) bool { return !h.Aside })]
		setting = int(l.Actions.Of(actionKey{Name: lead.F, IsGroup: true})) + 2*scaleCount
	}
	credits := l.creditsIn(setting)
	owed := make([]float64, len(chances))
	for i, action := range now.Actions {
		credits[action.ID] += chances[i]
		owed[i] = max(credits[action.ID], chances[i]/100)
	}
	picked := learner.Draw(p.steps.Random, owed)
	credits[now.Actions[picked].ID]--
	return picked
}
