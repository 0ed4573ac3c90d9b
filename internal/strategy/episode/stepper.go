// Package episode is what the strategies that choose by chance share: steps with
// windows, in episodes that end with everything healed and the clients at work.
package episode

import (
	"math/rand/v2"
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// poll is how soon to ask again when the answer depends on input that is on its way.
const poll = 100 * time.Millisecond

// Stepper keeps one run's window, episode and chance.
type Stepper struct {
	Random *rand.Rand
	menu   fault.Menu
	params Params
	s      stepperState
	// warnings wait for the next plan.
	warnings []string
}

type stepperState struct {
	Chance  *rand.PCG `cbor:"chance"`
	Window  Window    `cbor:"window"`
	Episode episode   `cbor:"episode"`
	Soaks   soaks     `cbor:"soaks"`
	// Stepping says that the wait for the system to start is over, as it has been since FirstStep.
	Stepping  bool          `cbor:"stepping"`
	FirstStep time.Duration `cbor:"first-step"`
	// UndoFailures counts, for each fault of the catalogue, how often in a row its healing has failed.
	UndoFailures []int `cbor:"undo-failures"`
}

// Window says how long a step lasts after its op completes.
type Window struct {
	// Length is the whole of it, unless a client succeeds before then and Stay is set.
	Length time.Duration `cbor:"length"`
	// Stay is how long to let the system work once it does: a fault needs
	// time to leave a node behind, and an outage teaches nothing after a while.
	Stay time.Duration `cbor:"stay"`
	// Opened is when the op completed, and Working when a client first succeeded after that, or 0.
	Opened  time.Duration `cbor:"opened"`
	Working time.Duration `cbor:"working"`
}

// NewStepper returns a run's stepper. Its chance depends on the seed, and on how many runs came before.
func NewStepper(v strategy.View, params Params) *Stepper {
	chance := rand.NewPCG(uint64(v.Setup().Seed), v.Number())
	return &Stepper{
		Random: rand.New(chance), menu: v.Faults().Condition().Menu(), params: params,
		s: stepperState{Chance: chance, UndoFailures: make([]int, len(v.Setup().Faults))},
	}
}

// Part is the stepper's part of a checkpoint.
func (s *Stepper) Part() checkpoint.Part { return checkpoint.Value("steps", 1, &s.s) }

// Choices lists what the test has under a condition, allowed then or not.
func (s *Stepper) Choices(now fault.Condition, offers []protocol.Offer) []fault.Choice {
	return s.menu.Choices(now, offers)
}

// Observe follows the window and the healing.
func (s *Stepper) Observe(v strategy.View, news strategy.News) {
	switch news := news.(type) {
	case strategy.ClientOp:
		s.s.Episode.noteClient(news)
	case strategy.Completed:
		if news.Planned {
			s.s.Window.Opened = news.Completed
		}
		s.noteUndo(v, news.Op)
	case strategy.Dropped:
		s.s.Window = Window{}
	}
}

// Working says that a client succeeded at a time. One that did so within grace of the
// window's opening was all but done when the fault landed, and says nothing.
func (s *Stepper) Working(v strategy.View, at, grace time.Duration) {
	if w := &s.s.Window; v.Step().Phase == strategy.Observing && w.Working == 0 && at > w.Opened+grace {
		w.Working = at
	}
}

// EndWindowBy shortens the step in progress.
func (s *Stepper) EndWindowBy(end time.Duration) {
	w := &s.s.Window
	w.Length, w.Stay = max(0, min(w.Length, end-w.Opened)), 0
}

// end returns when the window closes, and whether a client's success could still move that.
func (w Window) end() (end time.Duration, awaiting bool) {
	if w.Stay > 0 && w.Working > 0 {
		return w.Working + w.Stay, false
	}
	return w.Opened + w.Length, w.Stay > 0
}

// wake returns when the window will have closed and its events have come, or when to look again.
func (w Window) wake(v strategy.View, beat time.Duration) time.Duration {
	switch end, awaiting := w.end(); {
	case end <= v.Now() && v.Horizon() < end:
		return v.Now() + poll/4
	case awaiting:
		return min(end, v.Now()+max(w.Stay, beat/4))
	default:
		return end
	}
}

// Due reports whether it is time for the next step. The beat is the strategy's unit of time.
func (s *Stepper) Due(v strategy.View, beat time.Duration) bool {
	if !s.s.Stepping && startingUp(v) {
		return false
	}
	if !s.s.Stepping {
		s.s.Stepping, s.s.FirstStep = true, v.Now()
	}
	return v.Free() && (v.Step().Phase == strategy.Idle || v.Pending() != nil || s.s.Window.wake(v, beat) <= v.Now())
}

// Wait is the plan to carry on with the step in progress.
func (s *Stepper) Wait(v strategy.View, beat time.Duration) strategy.Plan {
	if !v.Free() || !s.s.Stepping {
		return strategy.Plan{Wake: v.Now() + poll}
	}
	return strategy.Plan{Wake: max(s.s.Window.wake(v, beat), v.Now()+time.Millisecond)}
}

// Move is a step to take, and its window.
type Move struct {
	strategy.Step
	Window Window
}

// Take makes a move of a choice. One that isn't allowed is spent doing nothing.
func (s *Stepper) Take(v strategy.View, choice fault.Choice, offers []protocol.Offer, aim fault.Aim, why string) Move {
	if !choice.Allowed {
		why += "; not allowed now"
	}
	return Move{Step: strategy.Step{Op: v.Faults().Condition().Propose(choice, offers, aim, s.Random), Why: why}}
}

// Begin is the plan to end the step in progress with a reward, and make a move.
func (s *Stepper) Begin(v strategy.View, move Move, reward float64, beat time.Duration) strategy.Plan {
	through, _ := s.s.Window.end()
	move.Window.Opened, move.Episode = v.Now(), s.s.Episode.Number
	s.s.Window = move.Window
	plan := s.Wait(v, beat)
	plan.Step, plan.Score = &move.Step, strategy.Score{Reward: reward, Through: through}
	plan.Warnings, s.warnings = s.warnings, nil
	return plan
}
