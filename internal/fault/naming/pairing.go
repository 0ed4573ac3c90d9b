package naming

import "slices"

// pairUp finds the healing of each fault in one scope. The rules run from the
// surest down, and a fault keeps what the first rule to match it gives.
func pairUp(peers []*name) {
	apply := func(heals func(healing, fault *name) bool, onlySpare bool) {
		candidates := filter(peers, func(n *name) bool { return n.Role == Healing && (!onlySpare || !n.used) })
		for _, fault := range filter(peers, isUnpaired) {
			for _, healing := range candidates {
				if heals(healing, fault) {
					fault.HealedBy = append(fault.HealedBy, healing.f)
					// A permanent fault uses up no healing but the restart that :kill-and-wipe needs.
					healing.used = healing.used || fault.Role != Permanent || fault.family == process
				}
			}
		}
	}
	apply(namesTheFault, false)
	apply(isItsOpposite, false)
	apply(namesItsObject, false)
	apply(coversItsFamily, true)
	apply(healsEverything, true)
	unknown := filter(peers, func(n *name) bool { return n.Role == Unknown && isUnpaired(n) })
	apply(func(healing, fault *name) bool {
		return fault.Role == Unknown && (isCureAll(healing) || len(unknown) == 1 && couldHealAnything(healing))
	}, false)
}

func filter(names []*name, keep func(*name) bool) []*name {
	return slices.DeleteFunc(slices.Clone(names), func(n *name) bool { return !keep(n) })
}

func isUnpaired(n *name) bool { return n.isFault() && len(n.HealedBy) == 0 }

// namesTheFault pairs :stop-x with :start-x, and :heal-x or :unx with :x. No repair brings a removed node back.
func namesTheFault(healing, fault *name) bool {
	return (healing.family == "" || healing.family == fault.family) && sameWords(healing.about, fault.about) &&
		(fault.family != membership || !healing.isUpkeep())
}

// isItsOpposite pairs :start-pd with :kill-pd, and :resume with :pause-leader.
func isItsOpposite(healing, fault *name) bool {
	return healing.family != "" && healing.family == fault.family &&
		(sameWords(healing.subject, fault.subject) || sameWords(healing.subject, without(fault.subject, targets.has)))
}

// namesItsObject pairs :heal-node with :kill-node, and :heal-network with :slow-network.
func namesItsObject(healing, fault *name) bool {
	return healers.inAny(healing.words) && len(healing.about) > 0 && within(healing.about, fault.words) && fault.family != membership
}

// coversItsFamily pairs :start with :kill-pd. A bare :heal or :stop is Jepsen's word for the network.
func coversItsFamily(healing, fault *name) bool {
	if healing.is("heal") || healing.is("stop") {
		return fault.family == network
	}
	return healing.family != "" && healing.family == fault.family && within(healing.subject, fault.subject)
}

func healsEverything(healing, fault *name) bool {
	return isCureAll(healing) && fault.family != membership
}

func isCureAll(healing *name) bool {
	return (healing.has("heal") || healing.has("recover")) && len(without(healing.about, set("all everything cluster").has)) == 0
}

// couldHealAnything holds for healing that has found no fault, and doesn't say what it is for.
func couldHealAnything(healing *name) bool {
	return !healing.used && (healing.declared && healing.family == "" ||
		!healing.has("restart") && healing.family != clock && familyOf(healing.about) == "" && (len(healing.about) == 0 || !switchesOff.inAny(healing.words)))
}
