package analyze

import (
	"maps"
	"slices"
	"sort"
	"time"

	"qnemesis/internal/fault/naming"
	"qnemesis/nemesis"
)

// Effect is what happened under one kind of fault. Faults that overlap each count all of it.
type Effect struct {
	F string `json:"f,omitempty"`
	// Count is the faults that landed, and Failed those that ended in an error or did nothing.
	Count  int `json:"count"`
	Failed int `json:"failed"`
	// Time runs from each fault's invocation until it is healed. One that is not known to last ends with the next nemesis op.
	Time time.Duration `json:"time"`
	// Clients counts the client ops in that time.
	Clients nemesis.ByType `json:"clients"`
	// NewStates counts those first seen in that time, or within a window's length after it.
	NewStates int `json:"new-states"`
}

// stretch is the time up to an entry of the nemesis's, or up to the history's end.
type stretch struct {
	end     time.Duration
	clients nemesis.ByType
	// The steps in this range are those that the entry completed: none, if it is an invocation.
	firstStep, endStep int
}

// ledger divides a history's time and client ops among the faults in force.
type ledger struct {
	meanings meanings
	accounts map[string]*account
	calm     Effect
	settled  time.Duration
}

type account struct {
	Effect
	inForce bool
	spans   []span
}

type span struct{ from, to time.Duration }

// effectsOf returns the faults' effects by name, and that of having none. It
// comes last, as a fault's healing can show that it never landed.
func effectsOf(m meanings, stretches []stretch, records nemesis.Records) (effects []Effect, calm Effect) {
	l := &ledger{meanings: m, accounts: map[string]*account{}}
	for _, s := range stretches {
		l.add(s, records.Steps[s.firstStep:s.endStep])
	}
	for _, window := range records.Windows {
		if window.New && !l.creditState(window.End) {
			l.calm.NewStates++
		}
	}
	effects = []Effect{}
	for _, f := range slices.Sorted(maps.Keys(l.accounts)) {
		effects = append(effects, l.accounts[f].Effect)
	}
	return effects, l.calm
}

func (l *ledger) add(s stretch, completed []nemesis.Step) {
	for _, step := range completed {
		if l.meanings.isFault(step.F) {
			l.inject(step)
		}
	}
	l.settle(s.end, s.clients)
	for f, a := range l.accounts {
		meaning := l.meanings[f]
		healed := slices.ContainsFunc(completed, func(step nemesis.Step) bool { return !step.Failed && slices.Contains(meaning.HealedBy, step.F) })
		lasts := meaning.Role == naming.Lasting || meaning.Role == naming.Permanent
		if healed || !lasts && len(completed) == 0 {
			a.inForce = false
		}
	}
}

func (l *ledger) inject(step nemesis.Step) {
	a := l.accounts[step.F]
	if a == nil {
		if len(l.accounts) == maxFs {
			return
		}
		a = &account{Effect: Effect{F: step.F}}
		l.accounts[step.F] = a
	}
	if step.Failed {
		a.Failed++
		return
	}
	a.Count++
	if !a.inForce {
		a.inForce, a.spans = true, append(a.spans, span{from: l.settled})
	}
}

func (l *ledger) settle(now time.Duration, clients nemesis.ByType) {
	credit := func(e *Effect) {
		e.Time += now - l.settled
		e.Clients.Invoke += clients.Invoke
		e.Clients.OK += clients.OK
		e.Clients.Fail += clients.Fail
		e.Clients.Info += clients.Info
	}
	calm := true
	for _, a := range l.accounts {
		if a.inForce {
			credit(&a.Effect)
			a.spans[len(a.spans)-1].to, calm = now, false
		}
	}
	if calm {
		credit(&l.calm)
	}
	l.settled = now
}

func (l *ledger) creditState(windowEnd time.Duration) (credited bool) {
	for _, a := range l.accounts {
		i := sort.Search(len(a.spans), func(i int) bool { return a.spans[i].to > windowEnd-2*nemesis.WindowLength })
		if i < len(a.spans) && a.spans[i].from < windowEnd {
			a.NewStates++
			credited = true
		}
	}
	return credited
}

// Novelty says when new states came.
type Novelty struct {
	// Half and Last are the ends of the windows by which half of the states, and all, had been seen.
	Half time.Duration `json:"half"`
	Last time.Duration `json:"last"`
	// TimeAfter and FaultsAfter are what the run spent after Last.
	TimeAfter   time.Duration `json:"time-after"`
	FaultsAfter int           `json:"faults-after"`
	// ByQuarter counts the new states in each quarter of the run.
	ByQuarter [4]int `json:"by-quarter"`
}

func noveltyOf(records nemesis.Records, end time.Duration) (n Novelty) {
	var times []time.Duration
	for _, window := range records.Windows {
		if window.New {
			times = append(times, min(window.End, end))
			start := window.End - nemesis.WindowLength
			n.ByQuarter[min(3, 4*start/max(end, 1))]++
		}
	}
	if len(times) == 0 {
		return n
	}
	n.Half, n.Last = times[(len(times)-1)/2], times[len(times)-1]
	n.TimeAfter = end - n.Last
	for _, step := range records.Steps {
		if !step.Heals && !step.Failed && step.Start >= n.Last {
			n.FaultsAfter++
		}
	}
	return n
}
