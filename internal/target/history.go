package target

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// history numbers a run's ops, writes them out, and holds them until the
// chooser has them. It is safe for concurrent use.
type history struct {
	clock      Clock
	hasFinding atomic.Bool

	mu            sync.Mutex
	out           *bufio.Writer // nil when no history is kept
	next          int64
	unsent, spare []edn.Op
	result        Result
}

func newHistory(clock Clock, out io.Writer) *history {
	h := &history{clock: clock}
	if out != nil {
		h.out = bufio.NewWriterSize(out, 64<<10)
	}
	return h
}

// add stamps and records an op. Only if the history is kept is value called.
func (h *history) add(op edn.Op, value func() string, problem string) edn.Op {
	return h.addStrike(op, value, problem, nil)
}

// addStrike is add for an op that may be a trigger's strike.
func (h *history) addStrike(op edn.Op, value func() string, problem string, trigger *nemesis.Firing) edn.Op {
	h.mu.Lock()
	defer h.mu.Unlock()
	op.Index, op.Time, op.Errored = h.next, h.clock(), problem != ""
	h.next++
	h.unsent = append(h.unsent, op)
	if op.Process != edn.Nemesis {
		ops := &h.result.Ops
		*[...]*int{edn.Invoke: &ops.Invoke, edn.OK: &ops.OK, edn.Fail: &ops.Fail, edn.Info: &ops.Info}[op.Type]++
	}
	if h.out != nil {
		h.write(op, value(), problem, trigger)
	}
	return op
}

// write leaves any error in the writer, for close to report.
func (h *history) write(op edn.Op, value, problem string, trigger *nemesis.Firing) {
	process := edn.Int(op.Process)
	if op.Process == edn.Nemesis {
		process = edn.Keyword("nemesis")
	}
	fmt.Fprintf(h.out, "{:index %d, :time %d, :type :%s, :process %s, :f :%s, :value %s",
		op.Index, op.Time, op.Type, process, op.F, value)
	if op.Decision != 0 {
		fmt.Fprintf(h.out, ", :decision %d", op.Decision)
	}
	if trigger != nil {
		text, _ := edn.EDN.Marshal(trigger) // it holds only strings and numbers
		fmt.Fprintf(h.out, ", :trigger %s", text)
	}
	if problem != "" {
		fmt.Fprintf(h.out, ", :error %s", edn.String(problem))
	}
	fmt.Fprint(h.out, "}\n")
}

// take returns the time, and all ops up to it that it has not returned before.
// They are valid until the next call.
func (h *history) take() (time.Duration, []edn.Op) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unsent, h.spare = h.spare[:0], h.unsent
	return h.clock(), h.spare
}

func (h *history) found(finding Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.result.Findings++
	finding.Time = h.clock()
	finding.Began = cmp.Or(finding.Began, finding.Time)
	h.result.sorts.add(finding)
	if h.result.Finding == nil {
		h.result.Finding = &finding
		h.hasFinding.Store(true)
	}
}

func (h *history) countFault() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.result.Faults++
}

func (h *history) close() error {
	if h.out == nil {
		return nil
	}
	if err := h.out.Flush(); err != nil {
		return fmt.Errorf("writing the history: %w", err)
	}
	return nil
}
