// Package naming says what a nemesis op's name and completion mean, for live
// runs and saved histories alike. It is pure.
//
// When in doubt, a fault is not healed: an outage is a finding only in a
// cluster that is known to be whole. The adapter has the same rules for names,
// and both are tested against testdata/cases.edn.
package naming

import (
	"slices"
	"strings"
)

// Role is what an op does to the cluster.
type Role uint8

// The roles.
const (
	// Unknown is a fault that nothing is known to heal, and that may have left something behind.
	Unknown Role = iota
	// Lasting is a fault that stands until one of HealedBy, which is empty until its healing has been seen.
	Lasting
	// OneShot is a fault that leaves nothing behind.
	OneShot
	// Permanent is a fault that nothing heals.
	Permanent
	// Healing is no fault. It heals only the faults that list it, which may be none.
	Healing
	// Idle only looks.
	Idle
)

func (r Role) String() string {
	return [...]string{"unknown", "lasting", "one-shot", "permanent", "healing", "idle"}[r]
}

// Pair is a fault and an op that heals it.
type Pair struct{ Fault, Healing string }

// Declared is what a test says of its own ops. Where it contradicts itself,
// Idle counts first, then Healing, OneShot and Pairs.
type Declared struct {
	Healing, Idle, OneShot []string
	Pairs                  []Pair
}

// Meaning is what is known of one :f.
type Meaning struct {
	Role     Role
	HealedBy []string
	// Effect is "kill" or "pause" for a fault whose name says so.
	Effect string
}

// Classify gives a meaning to each of fs, which are the Names of a test's :fs in
// order of first appearance, and to each declared name. A meaning may change
// as more names become known.
func Classify(fs []string, declared Declared) map[string]Meaning {
	names, byF := readNames(fs, declared)
	declare(byF, declared)
	scopes := map[string][]*name{}
	for _, n := range names {
		scopes[n.scope] = append(scopes[n.scope], n)
	}
	for _, peers := range scopes {
		settleSwitches(peers)
		pairUp(peers)
	}
	meanings := make(map[string]Meaning, len(names))
	for _, n := range names {
		meanings[n.f] = n.conclude()
	}
	return meanings
}

// CutsPower reports whether a fault's name says that it takes down every process on a node.
func CutsPower(f string) bool { return slices.Contains(wordsOf(f), "poweroff") }

func readNames(fs []string, declared Declared) (names []*name, byF map[string]*name) {
	fs = slices.Concat(fs, declared.Healing, declared.Idle, declared.OneShot)
	for _, pair := range declared.Pairs {
		fs = append(fs, pair.Fault, pair.Healing)
	}
	byF, known := map[string]*name{}, wordSet{}
	for _, f := range fs {
		if byF[f] == nil {
			n := &name{f: f}
			n.scope, n.words = splitScope(f)
			names, byF[f] = append(names, n), n
			for _, word := range append(slices.Clone(n.words), strings.Join(n.words, "-")) {
				known[word] = word != ""
			}
		}
	}
	for _, n := range names {
		n.read(known)
	}
	return names, byF
}

func declare(byF map[string]*name, declared Declared) {
	give := func(role Role, fs ...string) {
		for _, f := range fs {
			if n := byF[f]; !n.declared {
				n.Role, n.declared = role, true
			}
		}
	}
	give(Idle, declared.Idle...)
	give(Healing, declared.Healing...)
	give(OneShot, declared.OneShot...)
	for _, pair := range declared.Pairs {
		fault, healing := byF[pair.Fault], byF[pair.Healing]
		if fault == healing || fault.declared && fault.Role != Lasting || healing.declared && healing.Role != Healing {
			continue
		}
		give(Lasting, pair.Fault)
		give(Healing, pair.Healing)
		if healing.used = true; !slices.Contains(fault.HealedBy, pair.Healing) {
			fault.HealedBy = append(fault.HealedBy, pair.Healing)
		}
	}
}

func settleSwitches(peers []*name) {
	for _, n := range peers {
		if n.switches {
			n.settleSwitch(n.offIsTheFault(peers))
		}
	}
}

func (n *name) conclude() Meaning {
	meaning := n.Meaning
	switch {
	case n.Role == Permanent:
		meaning.HealedBy = nil
	case len(n.HealedBy) > 0:
		meaning.Role = Lasting
	case n.Role == Healing && n.isUpkeep() && !n.used && !n.declared:
		meaning.Role = OneShot
	}
	if n.Role != Healing && n.Role != Idle {
		meaning.Effect = map[string]string{process: "kill", paused: "pause"}[n.family]
	}
	return meaning
}
