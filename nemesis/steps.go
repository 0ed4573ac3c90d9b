package nemesis

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/learner"
)

const (
	// poll is how soon to ask again when the answer depends on input that is on its way.
	poll = 100 * time.Millisecond
	// An op that hasn't completed after this long is taken to have failed, as its completion may have been lost.
	opTimeout = 5 * time.Minute
)

type phase uint8

const (
	idle      phase = iota
	proposed        // its op has been given out
	running         // its op has been invoked
	observing       // its window is open
)

// step is the decision in progress.
type step struct {
	Phase  phase
	Op     proposal
	Timing timing
	Record Step
	// Learns says that the strategy chose the step, and will learn from it. The rest is what it needs for that.
	Learns   bool
	Features []int32
	Action   learner.Action
	Row      int
}

var noStep step

// proposal is an op that has been decided on.
type proposal struct {
	Decision int64
	F, Value edn.Value
	HasValue bool
	Offer    int
	At       time.Duration
}

func (p proposal) expected() nemesisOp { return nemesisOp{F: p.F.Name(), Value: p.Value} }

// Next returns the next fault, or when to ask again. It gives the same decision
// until an op that carries it appears in the history, or the request declines it.
func (r *Run) Next(request Request) (Decision, error) {
	if err := r.checkRequest(request); err != nil {
		return Decision{}, err
	}
	r.moveTo(request.Time)
	for _, offer := range request.Offers {
		if f := offer.F.Name(); offer.Heals && !r.heals(f) && len(r.s.Healing) < maxFaults {
			r.s.Healing = append(r.s.Healing, f)
		}
	}
	if r.s.Busy.F != "" && r.s.Now-r.s.Busy.Invoked > opTimeout {
		r.completeNemesisOp(edn.Value{}, r.s.Now, true)
		r.flushScratch()
	}
	if r.s.Step.Phase == proposed && request.Declined == r.s.Step.Op.Decision {
		r.dropProposal()
	}
	r.advance(r.horizon())
	if r.strategy().Watches() {
		decision := Decision{WaitUntil: r.s.Now + WindowLength}
		if r.strategy() == JepsenMatched {
			decision.Speed = r.campaign.s.Rate.speed(r.s.Setup.FaultRate, JepsenMatched)
		}
		return decision, nil
	}
	if r.s.Step.Phase != proposed && r.stepEnd() <= r.s.Now {
		r.startStep(request.Offers)
	}
	return r.decision(request.Time), nil
}

func (r *Run) checkRequest(request Request) error {
	if r.s.Finished {
		return ErrFinished
	}
	if len(request.Offers) > maxOffers {
		return fmt.Errorf("there are %d :offers; the limit is %d", len(request.Offers), maxOffers)
	}
	if i := slices.IndexFunc(request.Offers, func(offer Offer) bool { return offer.F.IsZero() }); i >= 0 {
		return fmt.Errorf("offer %d has no :f", i)
	}
	return checkTime(":time", request.Time)
}

func (r *Run) decision(asked time.Duration) Decision {
	decision, step := Decision{Triggers: r.Triggers()}, &r.s.Step
	if step.Phase != proposed {
		decision.WaitUntil = max(r.stepEnd(), r.s.Now+time.Millisecond)
		return decision
	}
	step.Op.At = min(step.Op.At, asked)
	op := step.Op
	decision.At = &op.At
	decision.Op = &Op{Type: edn.Keyword("info"), F: op.F, Decision: op.Decision, Trigger: step.Record.Trigger}
	if op.HasValue {
		decision.Op.Value = &op.Value
	}
	if op.Offer >= 0 {
		decision.Offer = &op.Offer
	}
	return decision
}

// stepEnd returns when the step can end, or when to look again.
func (r *Run) stepEnd() time.Duration {
	step := &r.s.Step
	end, awaiting := step.windowEnd()
	switch {
	case r.s.Busy.F != "":
		return r.s.Now + poll
	case step.Phase == idle || r.s.Triggers.Fired:
		return r.s.Now
	case end <= r.s.Now && r.horizon() < end:
		return r.s.Now + poll/4
	case awaiting:
		return min(end, r.s.Now+max(step.Timing.Stay, r.beat()/4))
	}
	return end
}

// startStep ends the step, learns from it, and decides on the next.
func (r *Run) startStep(offers []Offer) {
	all := r.choices(r.s.Condition, offers)
	r.noteOffers(offers)
	var view situation
	reward := 0.0
	switch r.strategy() {
	case Adaptive:
		view, reward = r.adaptiveLearn(all)
	case Paper:
		view, reward = r.paperLearn(all)
	default:
		view = situation{Choices: r.considered(all)}
	}
	if r.s.Step.Phase == observing {
		r.checkFeedback()
		r.recordStep(reward)
	}
	r.s.StepSummary.Reset()
	r.s.InStep.reset()
	r.s.Clients.InStep = ByType{}

	if r.startStrike(view) {
		return
	}
	r.s.Triggers.Armed = nil
	if r.continueEpisode(all, offers) {
		return
	}
	var chosen choice
	switch r.strategy() {
	case Adaptive:
		chosen = r.adaptiveChoose(view)
	case Paper:
		chosen = r.paperChoose(view)
	default:
		chosen = view.Choices[learner.Draw(r.random, prior(view.Choices, 1))]
		r.s.Step = step{Record: Step{Why: chosen.Name + ", by chance"}}
	}
	r.begin(chosen, offers)
	r.s.Step.Timing = r.stepTiming()
	r.arm()
}

func (r *Run) noteOffers(offers []Offer) {
	const toldApart = 3
	if len(offers) > 0 {
		healing := slices.DeleteFunc(slices.Clone(offers), func(o Offer) bool { return !r.heals(o.F.Name()) })
		r.s.HealingOffers = min(toldApart, len(healing))
	}
}

// situation is what a strategy sees when it chooses.
type situation struct {
	Choices []choice
	Learner learner.Situation
	Row     int
}

func (r *Run) considered(all []choice) []choice {
	if r.uses(Masking) {
		return masked(all)
	}
	return all
}

// begin starts the step on a choice. One that isn't allowed is spent doing nothing.
func (r *Run) begin(chosen choice, offers []Offer) {
	step := &r.s.Step
	step.Record.Start, step.Record.Completed = r.s.Now, r.s.Now
	switch {
	case !chosen.Allowed:
		step.Phase = observing
		step.Record.Why += "; not allowed now"
	case chosen.Move == rest:
		step.Phase = observing
	default:
		step.Phase, step.Op = proposed, r.opFor(chosen, r.s.Condition, offers, r.aimedAt(chosen.Aim))
	}
}

// dropProposal forgets a decision that won't be carried out, and the triggers that counted on it.
func (r *Run) dropProposal() {
	r.abandonStrike()
	r.s.Step = noStep
}

func (r *Run) stepInvoked(op nemesisOp) {
	switch step := &r.s.Step; {
	case step.Phase == proposed && op.Decision == step.Op.Decision:
		step.Phase, step.Record.Start = running, op.Invoked
	case step.Phase == proposed:
		// Someone else's op may have made ours illegal.
		r.dropProposal()
	case step.Phase == observing:
		// The window would hold another's doing, which the step must not get credit for.
		r.abandonStrike()
		r.recordStep(0)
		*step = noStep
	}
}

func (r *Run) stepCompleted(op nemesisOp, record Step) {
	step := &r.s.Step
	if step.Phase == running && op.Decision == step.Op.Decision {
		record.Why, record.Trigger = step.Record.Why, step.Record.Trigger
		step.Phase, step.Record = observing, record
		r.noteDuration(op)
		if record.Trigger != nil && !op.Failed {
			r.s.Strikes++
		}
		return
	}
	record.Why, record.End = "the test's own generator", op.Completed
	r.addRecord(record)
}

func (r *Run) recordStep(reward float64) {
	record := r.s.Step.Record
	record.End, record.Reward = max(r.s.Now, r.s.LastOp), reward
	if r.s.Step.Phase == running {
		record.Decision, record.F, record.Value = r.s.Busy.Decision, r.s.Busy.F, r.s.Busy.Value.String()
		record.Completed, record.Heals = r.s.Now, r.heals(record.F)
	}
	r.addRecord(record)
}

func (r *Run) addRecord(record Step) {
	record.Number, record.Episode = r.s.Steps, r.s.Episode.Number
	r.s.Steps++
	if record.F != "" {
		r.s.Recent.addOp(record)
	}
	r.s.Records.Steps = append(r.s.Records.Steps, record)
}
