package analyze

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

const (
	// wholeCluster stands for the nodes when nothing names them.
	wholeCluster = "cluster"
	// usualRecoveryLimit is the engine's default.
	usualRecoveryLimit = time.Minute
)

// inferSetup makes up for the setup that a live test would have sent.
func (a *analysis) inferSetup() nemesis.Setup {
	setup := nemesis.Setup{
		Name: a.files.name, Strategy: nemesis.Jepsen, Nodes: a.inferNodes(),
		Concurrency: cmp.Or(a.Concurrency, a.header.concurrency(), a.survey.concurrency()),
	}
	a.meanings.declare(a.survey, &setup)
	for _, word := range a.Ineffective {
		setup.Ineffective = append(setup.Ineffective, edn.Keyword(word))
	}
	// An outage has no length without times, and a history with no nemesis ops may have had them filtered out.
	if !a.survey.timed() || len(a.survey.fs) == 0 {
		setup.RecoveryLimit = longest
	} else if doubt := a.header.clock.doubt(); doubt > 0 {
		setup.RecoveryLimit = usualRecoveryLimit + doubt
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
