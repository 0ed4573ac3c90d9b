package nemesis

import (
	"slices"
	"time"
)

const (
	// The published episode: 12 steps, then a reset of 5 s.
	paperSteps = 12
	paperReset = 5 * time.Second

	episodeSteps = 24
	// maxHealingOps stops an episode from healing for ever, as offers that heal may never run out.
	maxHealingOps = 16
	// An episode ends early once the clients have had no success for this long, so that the checker has ops to judge.
	maxOutage = 20 * time.Second
	// Clients that have completed nothing for this long are taken to have finished.
	clientTimeout = 15 * time.Second
)

type stage uint8

const (
	faulting stage = iota
	healing
	recovering
)

// episode is a series of steps that ends with everything healed.
type episode struct {
	Number int
	Stage  stage
	// Steps counts the steps of the stage.
	Steps int
	// Since is when the stage began.
	Since time.Duration
	// Recovered is the first success of a client while recovering, or 0.
	Recovered time.Duration
}

func (e *episode) enter(next stage, now time.Duration) {
	*e = episode{Number: e.Number, Stage: next, Since: now}
	if next == faulting {
		e.Number++
	}
}

func (e *episode) clientSucceeded(at time.Duration) {
	if e.Stage == recovering && e.Recovered == 0 && at > e.Since {
		e.Recovered = at
	}
}

// continueEpisode starts a step of healing or recovery if one is due, and otherwise leaves the step to the strategy.
func (r *Run) continueEpisode(all []choice, offers []Offer) bool {
	e := &r.s.Episode
	if e.Stage == faulting && r.episodeIsOver() {
		e.enter(healing, r.s.Now)
	}
	if e.Stage == healing {
		if heals := r.healingLeft(all); len(heals) > 0 {
			e.Steps++
			r.s.Step = step{Record: Step{Why: "healing at the episode's end"}}
			r.begin(heals[r.random.IntN(len(heals))], offers, 0)
			return true
		}
		e.enter(recovering, r.s.Now)
	}
	if e.Stage == recovering {
		if wait := r.recoveryLeft(); wait > 0 {
			e.Steps++
			r.s.Step = step{Record: Step{Why: "waiting for recovery"}}
			r.begin(resting, nil, wait)
			return true
		}
		r.endRecovery()
		e.enter(faulting, r.s.Now)
	}
	e.Steps++
	return false
}

func (r *Run) episodeIsOver() bool {
	e, clients := &r.s.Episode, &r.s.Clients
	if r.strategy() == Paper {
		return e.Steps >= paperSteps
	}
	starved := clients.OK > 0 && clients.LastFailure-max(clients.LastOK, e.Since) > maxOutage
	return e.Steps >= episodeSteps || starved
}

func (r *Run) healingLeft(all []choice) []choice {
	return slices.DeleteFunc(slices.Clone(all), func(c choice) bool {
		if !c.Heals || !c.Allowed {
			return true
		}
		if c.Move == takeOffer {
			return r.s.Episode.Steps >= maxHealingOps+len(r.s.Setup.Faults)
		}
		return r.s.Condition[c.Index].UndoFailures >= maxUndoFailures
	})
}

// recoveryLeft returns how much longer to leave the healed cluster alone.
func (r *Run) recoveryLeft() time.Duration {
	e := &r.s.Episode
	waited := r.s.Now - e.Since
	switch {
	case r.strategy() == Paper:
		return paperReset - waited
	case e.Steps == 0:
		return r.restLength()
	case r.stillFailing() && waited < r.recoveryLimit()+clientTimeout && !r.hasFound("unavailable"):
		return r.restLength()
	case !r.campaign.s.Calibrated && e.Number%2 == 1 && e.Number < 2*calibrationWindows:
		// Long enough for two calm windows.
		return windowEnd(e.Since+settling) + 2*WindowLength - r.s.Now
	}
	return 0
}

// stillFailing reports whether clients that once succeeded have only failed since the cluster was healed.
func (r *Run) stillFailing() bool {
	clients := &r.s.Clients
	failing := clients.LastFailure > 0 && r.s.Now-clients.LastFailure < clientTimeout
	return failing && r.s.Episode.Recovered == 0 && clients.OK > 0 && r.healed()
}

func (r *Run) endRecovery() {
	e := &r.s.Episode
	if e.Recovered > 0 {
		r.campaign.s.Pace.recoveredIn(e.Recovered - e.Since)
	}
	for i := range r.s.Condition {
		if fault := &r.s.Condition[i]; fault.Active {
			r.warn("%v kept failing, so an episode ended with %v unhealed", r.s.Setup.Faults[i].Undo.F, r.s.Setup.Faults[i].F)
			fault.UndoFailures = 0
		}
	}

}
