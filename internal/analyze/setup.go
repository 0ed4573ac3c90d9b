package analyze

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// wholeCluster stands for the nodes when nothing names them.
const wholeCluster = "cluster"

// inferSetup makes up for the setup that a live test would have sent.
func (a *analysis) inferSetup() nemesis.Setup {
	setup := nemesis.Setup{
		Name: a.files.name, Strategy: nemesis.Jepsen, Nodes: a.inferNodes(),
		Concurrency: cmp.Or(a.Concurrency, a.header.concurrency(), a.survey.concurrency()),
	}
	setup.Faults, setup.Healing = catalogue(a.survey, a.Healing)
	// That a cluster never recovered is a finding only if it is certain that it was healed.
	if !a.survey.timed() || len(a.survey.fs) == 0 || slices.ContainsFunc(a.survey.fs, isNotStock) {
		setup.RecoveryLimit = longest
	}
	return setup
}

func (a *analysis) inferNodes() []string {
	if len(a.Nodes) > 0 {
		return a.Nodes
	}
	if logged := a.header.nodes(); areNodes(logged) {
		return logged
	} else if len(logged) > 0 {
		a.warnings.add("the nodes in Jepsen's log were left out: they need up to %d different names", maxNodes)
	}
	named := maps.Clone(a.survey.nodes)
	for node := range a.files.nodeLogs {
		named[node] = true
	}
	if len(named) == 0 {
		return []string{wholeCluster}
	}
	// n10 comes after n9.
	nodes := slices.SortedFunc(maps.Keys(named), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return nodes[:min(len(nodes), maxNodes)]
}

// areNodes reports whether the engine would take names as a test's nodes.
func areNodes(names []string) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(names)))
	return len(names) > 0 && len(names) <= maxNodes && len(distinct) == len(names) && distinct[0] != ""
}

// stockUndos are the faults of jepsen.nemesis.combined that last until they are undone.
var stockUndos = map[string]string{"kill": "start", "pause": "resume", "start-partition": "stop-partition"}

func isNotStock(f string) bool {
	return stockUndos[f] == "" && !slices.Contains(slices.Collect(maps.Values(stockUndos)), f)
}

// opposites pair a word in a fault's name with the word in its undo's. Earlier pairs win,
// so :start undoes :kill where there is one, and is otherwise a fault that :stop undoes.
var opposites = []struct {
	fault, undo string
	effect      nemesis.Effect
}{
	{"kill", "start", nemesis.Kill}, {"kill", "restart", nemesis.Kill},
	{"crash", "start", nemesis.Kill}, {"crash", "restart", nemesis.Kill},
	{"pause", "resume", nemesis.Pause},
	{"bump", "reset", ""}, {"strobe", "reset", ""},
	{"start", "stop", ""}, {"stop", "start", nemesis.Kill},
}

var (
	word = regexp.MustCompile(`[a-z]+`)
	// healingWords mark the ops that do no harm, among those that pair with no other.
	healingWords = []string{"heal", "resume", "reset", "recover", "repair", "restore", "grow", "add", "join", "rejoin", "check"}
)

func hasWord(f string, words ...string) bool {
	return slices.ContainsFunc(word.FindAllString(f, -1), func(w string) bool { return slices.Contains(words, w) })
}

func replaceWord(f, from, to string) string {
	return word.ReplaceAllStringFunc(f, func(w string) string {
		if w == from {
			return to
		}
		return w
	})
}

// catalogue sorts the nemesis's ops by their names into faults with an undo,
// and other ops that heal. The engine takes the rest as faults of unknown length.
func catalogue(s *survey, stated []string) (faults []nemesis.Fault, healing []edn.Value) {
	isFault, isUndo := map[string]bool{}, map[string]bool{}
	for _, pair := range opposites {
		for _, f := range s.fs {
			undo := replaceWord(f, pair.fault, pair.undo)
			seen := slices.Contains(s.fs, undo) || stockUndos[f] == undo && !slices.Contains(s.fs, "re"+undo)
			if undo == f || !seen || isFault[f] || isUndo[f] || isFault[undo] || slices.Contains(stated, f) {
				continue
			}
			isFault[f], isUndo[undo] = true, true
			fault := nemesis.Fault{F: edn.Keyword(f), Undo: &nemesis.Undo{F: edn.Keyword(undo)}, Effect: pair.effect}
			if s.partitions[f] {
				fault.Effect = nemesis.Partition
			}
			faults = append(faults, fault)
		}
	}
	for _, f := range s.fs {
		// A test may end by undoing faults that it never injected.
		spareUndo := f == "stop" || f == "start" && !s.partitions[f] || strings.HasPrefix(f, "stop-") && f != "stop-node"
		if !isFault[f] && !isUndo[f] && (slices.Contains(stated, f) || hasWord(f, healingWords...) || spareUndo) {
			healing = append(healing, edn.Keyword(f))
		}
	}
	return faults, healing
}
