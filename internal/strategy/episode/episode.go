package episode

import (
	"fmt"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/finding"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
)

// Params shape a strategy's episodes.
type Params struct {
	// Steps is how many an episode has, before its healing.
	Steps int
	// Reset, if it is set, is the whole of the rest after healing, and the episode never ends early.
	Reset time.Duration
}

const (
	// minWait is the shortest rest after healing.
	minWait = 500 * time.Millisecond
	// maxUndoFailures is how often in a row healing may fail before an episode stops insisting on it.
	maxUndoFailures = 3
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

type episode struct {
	Number int   `cbor:"number"`
	Stage  stage `cbor:"stage"`
	// Steps counts the steps of the stage.
	Steps int `cbor:"steps"`
	// Since is when the stage began.
	Since time.Duration `cbor:"since"`
	// Recovered is the first success of a client while recovering, or 0.
	Recovered time.Duration `cbor:"recovered"`
	// Soak is set when the healing only interrupts the episode, which then goes on from its step Paused.
	Soak   time.Duration `cbor:"soak"`
	Paused int           `cbor:"paused"`
}

func (e *episode) enter(next stage, now time.Duration) {
	e.Stage, e.Steps, e.Since, e.Recovered = next, 0, now, 0
	if next != faulting {
		return
	}
	if e.Soak == 0 {
		e.Number++
	}
	e.Steps, e.Soak, e.Paused = e.Paused, 0, 0
}

func (e *episode) noteClient(op strategy.ClientOp) {
	if op.Type == edn.OK && e.Stage == recovering && e.Recovered == 0 && op.Time > e.Since {
		e.Recovered = op.Time
	}
}

// Episode returns the episode's number, and whether its faults are still being chosen.
func (s *Stepper) Episode() (number int, isFaulting bool) {
	return s.s.Episode.Number, s.s.Episode.Stage == faulting
}

// CountStrike counts a step that Tend had no say in.
func (s *Stepper) CountStrike() { s.s.Episode.Steps++ }

// Tend returns a move of healing or recovery if one is due. Otherwise the step is the strategy's to choose.
func (s *Stepper) Tend(v strategy.View, all []fault.Choice, offers []protocol.Offer, beat time.Duration) (Move, bool) {
	e, pause := &s.s.Episode, max(minWait, beat)
	defer func() { e.Steps++ }()
	if e.Stage == faulting && s.isOver(v) {
		e.enter(healing, v.Now())
	}
	if e.Stage == faulting && s.params.Reset == 0 {
		if e.Soak = s.s.Soaks.take(v); e.Soak > 0 {
			e.Paused = e.Steps
			e.enter(healing, v.Now())
		}
	}
	if e.Stage == healing {
		if heal, ok := s.nextHealing(all); ok {
			move := s.Take(v, heal, offers, fault.Aim{}, "healing, to let the cluster recover")
			if heal.Move == fault.TakeOffer {
				// An op such as adding a member may take effect some time after it completes.
				move.Window.Length = pause
			}
			return move, true
		}
		e.enter(recovering, v.Now())
	}
	if e.Stage == recovering {
		if wait := s.recoveryLeft(v, pause); wait > 0 {
			return Move{strategy.Step{Why: "waiting for recovery"}, Window{Length: wait}}, true
		}
		s.warnOfUnhealed(v)
		e.enter(faulting, v.Now())
	}
	return Move{}, false
}

func (s *Stepper) isOver(v strategy.View) bool {
	e, clients := &s.s.Episode, v.Judge().Clients()
	lastTry := clients.LastFailure
	if clients.Hung {
		lastTry = v.Now()
	}
	starved := lastTry-max(clients.LastOK, e.Since, s.s.FirstStep) > maxOutage
	return e.Steps >= s.params.Steps || starved && s.params.Reset == 0
}

// nextHealing takes the catalogue's undos before the offers, which may need a working cluster.
func (s *Stepper) nextHealing(all []fault.Choice) (fault.Choice, bool) {
	var undos, offers []fault.Choice
	for _, c := range all {
		switch {
		case c.Move == fault.Undo && c.Allowed && s.s.UndoFailures[c.Index] < maxUndoFailures:
			undos = append(undos, c)
		case c.Move == fault.TakeOffer && c.Heals && s.s.Episode.Steps < maxHealingOps+len(s.s.UndoFailures):
			offers = append(offers, c)
		}
	}
	for _, heals := range [][]fault.Choice{undos, offers} {
		if len(heals) > 0 {
			return heals[s.Random.IntN(len(heals))], true
		}
	}
	return fault.Choice{}, false
}

// recoveryLeft returns how much longer to leave the healed cluster alone.
func (s *Stepper) recoveryLeft(v strategy.View, pause time.Duration) time.Duration {
	e, judge := &s.s.Episode, v.Judge()
	waited := v.Now() - e.Since
	switch {
	case waited < max(s.params.Reset, e.Soak):
		return max(s.params.Reset, e.Soak) - waited
	case e.Steps == 0:
		return pause
	case s.stillFailing(v, pause) && v.Now()-max(e.Since, judge.Clients().LastOK) < patience(v)+clientTimeout && !judge.Found(finding.Unavailable):
		return pause
	case s.params.Reset > 0 || e.Soak > 0:
	case !v.Calibrated() && e.Number%2 == 1 && e.Number < 2*signal.CalibrationWindows:
		return signal.CalmWindowsEnd(e.Since, 2) - v.Now()
	}
	return 0
}

// stillFailing reports whether the clients are trying and failing on a healed cluster: ever since it was, or again for a while.
func (s *Stepper) stillFailing(v strategy.View, while time.Duration) bool {
	clients := v.Judge().Clients()
	trying := clients.Hung || clients.LastFailure > clients.LastOK && v.Now()-clients.LastFailure < clientTimeout
	wellness, _ := v.Faults().Wellness()
	return trying && wellness != fault.Harmed && (s.s.Episode.Recovered == 0 || v.Now()-clients.LastOK > while)
}

func (s *Stepper) noteUndo(v strategy.View, op fault.Op) {
	now := v.Faults().Condition()
	for i := range s.s.UndoFailures {
		switch {
		case !now.Undoes(op.F, i):
		case !op.Failed:
			s.s.UndoFailures[i] = 0
		case now.Active(i):
			s.s.UndoFailures[i]++
		}
	}
}

func (s *Stepper) warnOfUnhealed(v strategy.View) {
	now := v.Faults().Condition()
	for i, f := range now.Faults {
		if now.Active(i) {
			s.warnings = append(s.warnings, fmt.Sprintf("%v kept failing, so an episode ended with %v unhealed", f.Undo.F, f.F))
			s.s.UndoFailures[i] = 0
		}
	}
}
