package naming

import (
	"regexp"
	"slices"
	"strings"
)

// A family is a sort of harm. Healing of one family never heals a fault of another.
const (
	process    = "process"
	paused     = "paused"
	clock      = "clock"
	resource   = "resource"
	network    = "network"
	packet     = "packet"
	membership = "membership"
)

// families are tried in order, so that :slow-disk is not about packets. Faults
// and healers are verbs. A topic only says what an op is about.
var families = []struct {
	name                    string
	faults, healers, topics wordSet
}{
	{process, set("kill crash terminate shutdown halt sigkill sigterm poweroff"), set("restart revive respawn relaunch poweron"), set("killer killing")},
	{paused, set("pause freeze suspend hammer sigstop"), set("resume thaw wake cont continue sigcont"), nil},
	{clock, set("bump strobe skew drift"), nil, set("clock clocks time")},
	{resource, set("fill stress hog exhaust"), set("free"), set("disk io cpu memory")},
	{network, set("partition isolate split netsplit cut sever disconnect block blackhole"), set("reconnect connect"), set("partitions partitioner isolation")},
	{packet, set("slow flaky delay throttle"), set("fast"), set("packet packets latency loss lag netem")},
	{membership, set("shrink leave decommission evict"), set("grow join rejoin recommission"), nil},
	{network, nil, nil, set("network net")},
}

var (
	// Switches turn on or off what the rest of the name says: a fault, or a part of the system.
	switchesOn  = set("start begin enable inject add mount plug")
	switchesOff = set("stop end disable remove unmount unplug")
	// nuisances are faults of no family, when they are switched.
	nuisances = set("fault faults failure failures error errors chaos nemesis load noise churn")

	healers   = set("heal recover restore repair fix reset clear undo un")
	permanent = set("truncate truncation bitflip corrupt corruption wipe erase delete destroy lose amnesia")
	oneShot   = set("compact compaction defrag defragment snapshot checkpoint flush gc vacuum burst transfer stepdown elect election rebalance reboot bounce")
	idle      = set("check status observe inspect probe verify measure wait await sleep noop")
	// nothings are whole names, for an op that a generator gives when it has no other.
	nothings = set("pass skip nothing none idle nop no-op")
	// revokers undo the op whose name follows them, as :del-hot-region does :hot-region.
	revokers = set("del delete remove drop cancel revoke")

	// fillers add nothing to a name, and targets only narrow a fault to some of the nodes.
	fillers = set("node nodes all process processes server servers member members cluster and")
	targets = set("one random some leader follower primary primaries secondary majority majorities minority half halves ring bridge")
	// services are what a test may stop and start, beside fillers and targets.
	services = set("db database service daemon instance container replica master broker")

	// phrases stand for one word. The last three are those of jepsen.nemesis.file.
	phrases = strings.NewReplacer(
		"step-down", "stepdown", "shut-down", "shutdown", "power-off", "poweroff", "power-on", "poweron", "bit-flip", "bitflip",
		"power-loss", "poweroff", "power-cut", "poweroff", "power-failure", "poweroff",
		"copy-file-chunks", "corrupt", "restore-file-chunks", "corrupt", "snapshot-file-chunks", "observe",
	)
	camelHump = regexp.MustCompile(`([a-z])([A-Z])`)
	wordRun   = regexp.MustCompile(`[\pL\pN]+`)
)

type wordSet map[string]bool

func set(words string) wordSet {
	s := wordSet{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}

func (s wordSet) has(word string) bool { return s[word] }

func (s wordSet) inAny(words []string) bool { return slices.ContainsFunc(words, s.has) }

// without returns the words that none of the tests holds for.
func without(words []string, tests ...func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		return slices.ContainsFunc(tests, func(test func(string) bool) bool { return test(word) })
	})
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(word string) bool { return !slices.Contains(all, word) })
}

func sameWords(a, b []string) bool { return within(a, b) && within(b, a) }

// hyphenated spells killNode, KILL_NODE and "kill node" as kill-node.
func hyphenated(text string) string {
	return strings.Join(wordRun.FindAllString(strings.ToLower(camelHump.ReplaceAllString(text, "$1-$2")), -1), "-")
}

func wordsOf(text string) []string {
	if text = hyphenated(text); nothings[text] {
		return []string{"noop"}
	}
	return strings.Split(phrases.Replace(text), "-")
}

func isFaultVerb(word string) bool {
	for _, family := range families {
		if family.faults[word] {
			return true
		}
	}
	return false
}

func isHealingVerb(word string) bool {
	for _, family := range families {
		if family.healers[word] {
			return true
		}
	}
	return healers[word]
}

func isTopic(word string) bool {
	for _, family := range families {
		if family.topics[word] {
			return true
		}
	}
	return false
}

func isSwitch(word string) bool { return switchesOn[word] || switchesOff[word] }

func isVerb(word string) bool {
	return isFaultVerb(word) || isHealingVerb(word) || isSwitch(word) || permanent[word] || oneShot[word] || idle[word]
}

func familyOf(words []string) string {
	for _, family := range families {
		if family.faults.inAny(words) || family.healers.inAny(words) || family.topics.inAny(words) {
			return family.name
		}
	}
	return ""
}
