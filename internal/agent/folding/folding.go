// Package folding turns the calls of thousands of functions into a few dozen kinds of event.
//
// Calls that come close together are a burst. Functions that are first seen in one burst are folded
// into the one with the most telling name, whose calls are then events. One that later runs without it
// may become an event of its own. So a kind is always the call of one function, and means the same everywhere.
//
// It is pure, and not safe for concurrent use.
package folding

import (
	"cmp"
	"slices"
	"time"

	"qnemesis/internal/protocol"
)

const (
	// A burst ends at a gap, or when it has lasted long.
	gap, longestBurst = 20 * time.Millisecond, 250 * time.Millisecond
	// A function ran with its event if that came at most this long before.
	together = 500 * time.Millisecond

	// A function's heat rises by one with each call, and falls by coolingRate each second.
	coolingRate = 5
	// Above busy it belongs to no burst, and above hot it is dropped. An event may loop for longer.
	busy, hot, hotEvent = 3, 20, 60

	// newcomers is how many functions never seen before make a new event, even beside an old one.
	newcomers = 4
	// Events with plain names can't take all the places, which deeds that come late in a campaign need.
	maxPlainEvents, maxEvents = 64, 192
)

// Function is one that is probed.
type Function struct {
	Kind string
	// Rank is lower for a more telling name.
	Rank int
	// Deed says that the name is of something that distributed systems get wrong, such as an election.
	Deed bool
}

// Call is a call of a function.
type Call struct {
	Kind string
	At   time.Duration
}

type function struct {
	Function
	// fold has no Kind until something is decided.
	fold    protocol.Fold
	heat    float64
	last    time.Duration
	inBurst bool
}

func (f *function) isFresh() bool   { return f.fold.Kind == "" }
func (f *function) isEvent() bool   { return !f.isFresh() && f.fold.IsEvent() }
func (f *function) isDropped() bool { return !f.isFresh() && f.fold.IsDropped() }

// Folder folds one node's calls. Its zero value is ready.
type Folder struct {
	functions     map[string]*function
	events, drops int

	burst       []*function
	began, last time.Duration

	// due are events, and decided are folds, that have not been taken.
	due     []Call
	decided []protocol.Fold
}

func (f *Folder) function(kind string) *function {
	if f.functions == nil {
		f.functions = map[string]*function{}
	}
	if f.functions[kind] == nil {
		f.functions[kind] = &function{Function: Function{Kind: kind}}
	}
	return f.functions[kind]
}

// Add says how good a name a function has.
func (f *Folder) Add(probed Function) { f.function(probed.Kind).Function = probed }

// Learn takes in what other agents, or earlier runs, have decided.
func (f *Folder) Learn(folds []protocol.Fold) {
	for _, fold := range folds {
		f.apply(fold)
	}
}

func (f *Folder) apply(fold protocol.Fold) (changed bool) {
	called := f.function(fold.Kind)
	if !called.isFresh() && !fold.Overrules(called.fold) {
		return false
	}
	if called.isEvent() {
		f.events--
	}
	if called.fold = fold; called.isEvent() {
		f.events++
	} else if called.isDropped() {
		f.drops++
	}
	return true
}

func (f *Folder) decide(called *function, into string) {
	if fold := (protocol.Fold{Kind: called.Kind, Into: into}); f.apply(fold) {
		f.decided = append(f.decided, fold)
	}
}

// Drops grows whenever a function is dropped.
func (f *Folder) Drops() int { return f.drops }

// Dropped says whether a function should lose its probe.
func (f *Folder) Dropped(kind string) bool { return f.function(kind).isDropped() }

// Call takes a call, and says whether it is an event already. If it becomes one, Take gives it.
func (f *Folder) Call(call Call) (isEvent bool) {
	f.endBurstBy(call.At)
	called := f.function(call.Kind)
	called.heat = max(0, called.heat-coolingRate*max(call.At-called.last, 0).Seconds()) + 1
	called.last = call.At
	switch {
	case called.heat > hotEvent, called.heat > hot && !called.isEvent():
		f.decide(called, "")
	case called.heat <= busy && !called.inBurst && !called.isDropped():
		if len(f.burst) == 0 {
			f.began = call.At
		}
		f.burst, f.last, called.inBurst = append(f.burst, called), call.At, true
	}
	return called.isEvent()
}

// Take returns the calls that have become events, and what has been decided. Every call up to now has been given.
func (f *Folder) Take(now time.Duration) (events []Call, folds []protocol.Fold) {
	f.endBurstBy(now)
	events, folds, f.due, f.decided = f.due, f.decided, nil, nil
	return events, folds
}

func (f *Folder) endBurstBy(now time.Duration) {
	if len(f.burst) == 0 || now-f.last <= gap && now-f.began <= longestBurst {
		return
	}
	slices.SortFunc(f.burst, func(a, b *function) int { return cmp.Or(a.Rank-b.Rank, cmp.Compare(a.Kind, b.Kind)) })
	var event *function
	var strays []*function
	for _, called := range f.burst {
		switch called.inBurst = false; {
		case called.isEvent():
			event = cmp.Or(event, called)
		case called.heat <= busy && !called.isDropped() && !f.isExplained(called):
			strays = append(strays, called)
		}
	}
	if f.burst = f.burst[:0]; len(strays) > 0 {
		f.place(strays, event)
	}
}

func (f *Folder) isExplained(called *function) bool {
	event := f.functions[called.fold.Into]
	return event != nil && event.isEvent() && event.last != 0 && called.last-event.last <= together
}

// place decides on a burst's functions that no event stands for. Both they and its event, if any, are the best named.
func (f *Folder) place(strays []*function, event *function) {
	best, fresh := strays[0], 0
	for _, called := range strays {
		if called.isFresh() {
			fresh++
		}
	}
	if best.Deed && f.events < maxEvents || f.events < maxPlainEvents && (event == nil || fresh >= newcomers) {
		f.due = append(f.due, Call{best.Kind, best.last})
		for _, called := range strays {
			f.decide(called, best.Kind)
		}
		return
	}
	for _, called := range strays {
		if event != nil && called.isFresh() {
			f.decide(called, event.Kind)
		} else if !called.Deed {
			f.decide(called, "") // it serves several events, or there is no room for another
		}
	}
}
