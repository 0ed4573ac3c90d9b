package analyze

import (
	"regexp"
	"slices"

	"qnemesis/edn"
	"qnemesis/internal/fault/naming"
	"qnemesis/nemesis"
)

// meanings say what each of the nemesis's ops does, by its :f.
type meanings map[string]naming.Meaning

// stockUndos are those of jepsen.nemesis.combined and qnemesis.jepsen.power, for a history that ends before them.
var stockUndos = map[string]string{"kill": "start", "power-loss": "start", "pause": "resume", "start-partition": "stop-partition"}

var word = regexp.MustCompile(`[a-z]+`)

func hasWord(f string, words ...string) bool {
	return slices.ContainsFunc(word.FindAllString(f, -1), func(w string) bool { return slices.Contains(words, w) })
}

// classify goes by names, and by what the user has stated.
func classify(s *survey, declared naming.Declared) meanings {
	declared.Healing = slices.Clone(declared.Healing)
	byName := naming.Classify(s.fs, declared)
	for _, f := range s.fs {
		// A test may end by starting nodes that it never killed.
		if m := byName[f]; s.startsAll[f] && !s.partitions[f] && m.Role == naming.Lasting && len(m.HealedBy) == 0 && stockUndos[f] == "" {
			declared.Healing = append(declared.Healing, f)
		}
	}
	return naming.Classify(s.fs, declared)
}

func (m meanings) isFault(f string) bool {
	return m[f].Role != naming.Healing && m[f].Role != naming.Idle
}

// undo is the first op that heals f, or "".
func (m meanings) undo(f string) string {
	if healedBy := m[f].HealedBy; len(healedBy) > 0 {
		return healedBy[0]
	}
	if _, seen := m[stockUndos[f]]; m[f].Role == naming.Lasting && !seen {
		return stockUndos[f]
	}
	return ""
}

// declare tells the engine from the start what the whole history shows of its ops.
func (m meanings) declare(s *survey, setup *nemesis.Setup) {
	isUndo := map[string]bool{}
	for _, f := range s.fs {
		if undo := m.undo(f); undo != "" {
			fault := nemesis.Fault{F: edn.Keyword(f), Undo: &nemesis.Undo{F: edn.Keyword(undo)}, Effect: nemesis.Effect(m[f].Effect)}
			if s.partitions[f] {
				fault.Effect = nemesis.Partition
			}
			setup.Faults, isUndo[undo] = append(setup.Faults, fault), true
		}
	}
	lists := map[naming.Role]*[]edn.Value{naming.Healing: &setup.Healing, naming.Idle: &setup.Idle, naming.OneShot: &setup.OneShot}
	for _, f := range s.fs {
		if list := lists[m[f].Role]; list != nil && !isUndo[f] {
			*list = append(*list, edn.Keyword(f))
		}
	}
}
