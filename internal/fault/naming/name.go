package naming

import (
	"slices"
	"strings"
)

// name is an op's :f, taken apart.
type name struct {
	Meaning
	f string
	// scope is the role in [:db :kill] or :db/kill. Names pair only within one.
	scope  string
	words  []string
	family string
	// about is the words without those that switch or heal. subject also lacks
	// fillers and the family's words, which leaves pd of :kill-pd.
	about, subject []string
	// switches says that only the other names can tell whether this one harms or heals.
	switches bool
	// declared says that the test gave the role, and used that a healing op has found a fault.
	declared, used bool
}

// splitScope finds an op's own words in the last part of its name that has a verb.
func splitScope(f string) (scope string, words []string) {
	parts := strings.Split(f, "/")
	if strings.HasPrefix(f, "[") || strings.HasPrefix(f, "(") {
		parts = strings.Split(strings.ReplaceAll(f, "/", " "), " ")
	}
	own := len(parts) - 1
	for i, part := range parts {
		if slices.ContainsFunc(wordsOf(part), func(word string) bool { return isVerb(word) || isFaultVerb(strings.TrimPrefix(word, "un")) }) {
			own = i
		}
	}
	words = wordsOf(parts[own])
	return hyphenated(strings.Join(slices.Delete(parts, own, own+1), " ")), words
}

// read works out what a name says by itself. known has all the names, and their words.
func (n *name) read(known wordSet) {
	if len(n.words) > 2 && revokers[n.words[0]] && known[strings.Join(n.words[1:], "-")] {
		n.words[0] = "un"
	}
	var words []string
	for _, word := range n.words {
		if stem, ok := strings.CutPrefix(word, "un"); ok && !isSwitch(word) && (isFaultVerb(stem) || known[stem]) {
			words = append(words, "un", stem)
		} else {
			words = append(words, word)
		}
	}
	n.words, n.family = words, familyOf(words)
	if n.is("reset") {
		n.family = clock // as in jepsen.nemesis.time
	}
	n.about = without(words, isSwitch, isHealingVerb)
	n.subject = without(n.about, isFaultVerb, isTopic, fillers.has)
	n.switches = n.switchesAPart()
	n.Role = n.roleByWords()
}

func (n *name) roleByWords() Role {
	harm, cure := slices.IndexFunc(n.words, isFaultVerb), slices.IndexFunc(n.words, isHealingVerb)
	switch {
	case idle[n.words[0]]:
		return Idle
	case healers.inAny(n.words) && (harm < 0 || cure < harm || n.family != process), switchesOff.inAny(n.words) && !n.switches:
		return Healing
	case permanent.inAny(n.words) && n.family != packet:
		return Permanent
	case harm >= 0 && cure > harm: // :kill-and-restart
		return OneShot
	case cure >= 0:
		return Healing
	case harm >= 0, slices.ContainsFunc(n.words, isSwitch):
		return Lasting
	case idle.inAny(n.words):
		return Idle
	case oneShot.inAny(n.words):
		return OneShot
	case n.family != "":
		return Lasting
	}
	return Unknown
}

func (n *name) is(word string) bool { return len(n.words) == 1 && n.words[0] == word }

func (n *name) has(word string) bool { return slices.Contains(n.words, word) }

func (n *name) isFault() bool { return n.Role == Unknown || n.Role == Lasting || n.Role == Permanent }

// isUpkeep holds for :restart and :repair-node, which are faults themselves unless they have one to heal.
func (n *name) isUpkeep() bool {
	return n.has("restart") || n.has("repair") && n.family == "" && len(n.about) > 0 && len(n.subject) == 0
}

// switchesAPart reports whether a name has a switch, and nothing to say that what it switches is a fault.
func (n *name) switchesAPart() bool {
	return n.family == "" && slices.ContainsFunc(n.words, isSwitch) && !idle[n.words[0]] &&
		!healers.inAny(n.words) && !nuisances.inAny(n.words) && !permanent.inAny(n.words)
}

// offIsTheFault decides between :stop-node, which harms, and :stop, which heals.
// peers are the names of n's scope, in order.
func (n *name) offIsTheFault(peers []*name) bool {
	first := func(test func(*name) bool) int { return slices.IndexFunc(peers, test) }
	twin := func(p *name) bool { return p.switches && sameWords(p.about, n.about) }
	if i := first(func(p *name) bool { return p.declared && twin(p) && (p.Role == Healing || p.Role == Lasting) }); i >= 0 {
		return switchesOn.inAny(peers[i].words) == (peers[i].Role == Healing)
	}
	on := first(func(p *name) bool { return twin(p) && switchesOn.inAny(p.words) })
	off := first(func(p *name) bool { return twin(p) && switchesOff.inAny(p.words) })
	kill := first(func(p *name) bool {
		return !p.switches && p.family == process && p.isFault() && !slices.ContainsFunc(p.words, isSwitch) && within(n.subject, p.subject)
	})
	switch {
	case n.has("add") || n.has("remove"):
		return true
	case len(n.about) == 0:
		// :start is a kill's healing, unless it has a :stop and the kill has no need of it.
		restart := first(func(p *name) bool { return !p.switches && p.family == process && p.Role == Healing })
		return kill >= 0 && (off < 0 || kill < on && restart < 0 || on < 0)
	case kill >= 0 || len(without(n.about, fillers.has, targets.has, services.has)) == 0:
		return true
	}
	return off >= 0 && (on < 0 || off < on)
}

// settleSwitch gives its role to a name that switchesAPart.
func (n *name) settleSwitch(offIsTheFault bool) {
	if !n.declared {
		n.Role = Healing
		if switchesOff.inAny(n.words) == offIsTheFault {
			n.Role = Lasting
		}
	}
	switch {
	case n.has("add") || n.has("remove"):
		n.family = membership
	case offIsTheFault && (n.has("start") || n.has("stop")):
		n.family = process
	}
}
