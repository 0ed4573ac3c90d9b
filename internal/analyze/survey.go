package analyze

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault/naming"
)

const (
	// These bound what a survey remembers. The first two are the engine's limits.
	maxNodes     = 256
	maxFs        = 256
	maxProcesses = 4096
	maxRestarts  = 1024

	// A history that starts later than lateStart has the times of some other clock.
	lateStart = 24 * time.Hour
	longest   = 10 * 365 * 24 * time.Hour
)

// survey is what the first pass learns of a history.
type survey struct {
	ops int64
	// first and last are the extremes of the ops' times, or edn.Absent.
	first, last time.Duration
	processes   map[int64]*process
	// fs are the nemesis's, in order of appearance, and partitions those that gave a grudge.
	fs         []string
	partitions map[string]bool
	// startsAll are those that were asked to start every node, or found one running.
	startsAll map[string]bool
	nodes     map[string]bool
	restarts  []restart
	// previous is the nemesis's last op.
	previous edn.Op
}

// process holds the positions of a client's first op and of its crash, which is 0 if it had none.
type process struct{ appeared, crashed int64 }

// restart is an op that may have started the system on the nodes in its result.
type restart struct {
	invoked, completed time.Duration
	nodes              []string
}

func newSurvey() *survey {
	return &survey{
		first: edn.Absent, last: edn.Absent,
		processes: map[int64]*process{}, partitions: map[string]bool{}, startsAll: map[string]bool{}, nodes: map[string]bool{},
	}
}

func (s *survey) add(op edn.Op) error {
	s.ops++
	if op.Time != edn.Absent {
		if !s.timed() || op.Time < s.first {
			s.first = op.Time
		}
		if s.last = max(s.last, op.Time); s.last-s.first > longest {
			return fmt.Errorf(":time %d, read as nanoseconds, is years from another op's", op.Time)
		}
	}
	if op.Process == edn.Nemesis {
		s.addNemesisOp(op)
	} else if op.Process >= 0 {
		s.addClientOp(op)
	}
	return nil
}

func (s *survey) addClientOp(op edn.Op) {
	p := s.processes[op.Process]
	if p == nil && len(s.processes) < maxProcesses {
		p = &process{appeared: s.ops}
		s.processes[op.Process] = p
	}
	if p != nil && op.Type == edn.Info {
		p.crashed = s.ops
	}
}

func (s *survey) addNemesisOp(op edn.Op) {
	if op.F != "" && len(s.fs) < maxFs && !slices.Contains(s.fs, op.F) {
		s.fs = append(s.fs, op.F)
	}
	if well, all := naming.AlreadyWell(op.Value); (all || len(well) > 0 || op.Value.Name() == "all") && slices.Contains(s.fs, op.F) {
		s.startsAll[op.F] = hasWord(op.F, "start")
	}
	var named []string
	if items := op.Value.Items; len(items) == 2 && items[0].Name() == "isolated" && items[1].Kind == edn.KindMap {
		s.partitions[op.F] = slices.Contains(s.fs, op.F)
		named = keysOf(items[1])
	} else if slices.Contains([]string{"kill", "power-loss", "start", "restart", "stop", "pause", "resume"}, op.F) {
		named = keysOf(op.Value)
		if hasWord(op.F, "start", "restart") && len(named) > 0 && s.previous.F == op.F && len(s.restarts) < maxRestarts {
			s.restarts = append(s.restarts, restart{s.previous.Time, op.Time, named})
		}
	}
	for _, node := range named {
		if node != "" && len(s.nodes) < maxNodes {
			s.nodes[node] = true
		}
	}
	s.previous = op
}

// keysOf returns the strings among a map's keys, which in a nemesis's result are nodes.
func keysOf(value edn.Value) (keys []string) {
	for i := 0; value.Kind == edn.KindMap && i < len(value.Items); i += 2 {
		if key := value.Items[i]; key.Kind == edn.KindString {
			keys = append(keys, key.Text)
		}
	}
	return keys
}

func (s *survey) timed() bool { return s.first != edn.Absent }

// zero is the history's time at the start of the run.
func (s *survey) zero() time.Duration {
	if s.first > lateStart {
		return s.first
	}
	return 0
}

func (s *survey) duration() time.Duration { return s.last - s.zero() }

func (s *survey) warn(w *warnings) {
	switch {
	case s.ops == 0:
		w.add("the history has no ops")
	case !s.timed():
		w.add("the history has no times, so its ops are taken to be %v apart", UntimedGap)
	case s.zero() > 0:
		w.add("the history's times don't start near 0, so they are counted from its first op")
	}
}

// concurrency is the fewest threads that explain the process numbers: a thread
// whose process crashes carries on under that number plus the concurrency.
func (s *survey) concurrency() int {
	numbers := slices.Sorted(maps.Keys(s.processes))
	for _, last := range numbers {
		threads := last + 1
		unexplained := func(number int64) bool {
			before := s.processes[number-threads]
			return number >= threads && (before == nil || before.crashed == 0 || before.crashed > s.processes[number].appeared)
		}
		if threads > 0 && !slices.ContainsFunc(numbers, unexplained) {
			return int(threads)
		}
	}
	return 1
}
