package nemesis

import (
	"time"
)

const (
	// The published episode: 12 steps, then a reset of 5 s.
	paperSteps = 12
	paperReset = 5 * time.Second

	randomSteps = 96
	// Long enough for a node to fall far behind, and for what follows from that.
	adaptiveSteps = 300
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
	// Slow episodes let faults stand for longer.
	Slow bool
}

func (e *episode) enter(next stage, now time.Duration) {
	*e = episode{Number: e.Number, Stage: next, Since: now}
	if next == faulting {
		e.Number++
	}
}

// nextIsSlow alternates quick and slow episodes, since bugs of timing need many faults and bugs
// of sequence need lasting ones. It counts across runs, as a short run has only one episode.
func (c *campaignState) nextIsSlow() bool {
	c.Episodes++
	return c.Strategy == Adaptive && c.Episodes%2 == 0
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
		if heal, ok := r.nextHealing(all); ok {
			e.Steps++
			r.s.Step = step{Record: Step{Why: "healing at the episode's end"}}
			if heal.Move == takeOffer {
				// An op such as adding a member may take effect some time after it completes.
				r.s.Step.Timing.Length = max(minBeat, r.beat())
			}
			r.begin(heal, offers)
			return true
		}
		e.enter(recovering, r.s.Now)
	}
	if e.Stage == recovering {
		if wait := r.recoveryLeft(); wait > 0 {
			e.Steps++
			r.s.Step = step{Timing: timing{Length: wait}, Record: Step{Why: "waiting for recovery"}}
			r.begin(resting, nil)
			return true
		}
		r.warnOfUnhealed()
		e.enter(faulting, r.s.Now)
		e.Slow = r.campaign.s.nextIsSlow()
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
	return starved || e.Steps >= adaptiveSteps || r.strategy() == Random && e.Steps >= randomSteps
}

// nextHealing takes the catalogue's undos before the offers, which may need a working cluster.
func (r *Run) nextHealing(all []choice) (choice, bool) {
	var undos, offers []choice
	for _, c := range all {
		switch {
		case c.Move == undo && c.Allowed && r.s.Condition[c.Index].UndoFailures < maxUndoFailures:
			undos = append(undos, c)
		case c.Move == takeOffer && c.Heals && r.s.Episode.Steps < maxHealingOps+len(r.s.Setup.Faults):
			offers = append(offers, c)
		}
	}
	for _, heals := range [][]choice{undos, offers} {
		if len(heals) > 0 {
			return heals[r.random.IntN(len(heals))], true
		}
	}
	return choice{}, false
}

// recoveryLeft returns how much longer to leave the healed cluster alone.
func (r *Run) recoveryLeft() time.Duration {
	e := &r.s.Episode
	waited := r.s.Now - e.Since
	switch {
	case r.strategy() == Paper:
		return paperReset - waited
	case e.Steps == 0:
		return max(minBeat, r.beat())
	case r.stillFailing() && waited < r.recoveryLimit()+clientTimeout && !r.hasFound("unavailable"):
		return max(minBeat, r.beat())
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

func (r *Run) warnOfUnhealed() {
	for i := range r.s.Condition {
		if fault := &r.s.Condition[i]; fault.Active {
			r.warn("%v kept failing, so an episode ended with %v unhealed", r.s.Setup.Faults[i].Undo.F, r.s.Setup.Faults[i].F)
			fault.UndoFailures = 0
		}
	}
}
