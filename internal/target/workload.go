package target

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"sync"

	"qnemesis/edn"
)

// Func is what a client op does to a register.
type Func uint8

// The ops on a register.
const (
	Read Func = iota
	Write
	CAS
)

func (f Func) String() string { return [...]string{"read", "write", "cas"}[f] }

// Missing is the value of a key that was never written. It is not nil, because
// Knossos accepts a read of nil in any state.
const Missing = 0

// Request is a client op. A Write sets Key to Value; a CAS does so if Key holds
// Old, which may be Missing. No value is written twice in a run.
type Request struct {
	F               Func
	Key, Old, Value int
}

// Reply is how a Request ended.
type Reply struct {
	// Type is OK, Fail if the op surely had no effect, or Info if it may yet have one.
	Type edn.OpType
	// Value is what a Read saw.
	Value int
	Error string
}

// Lanes is how many keys are in use at once. Key k is followed by k+Lanes, and
// each lane is twice as busy as the next, so some keys outlive a fault.
const Lanes = 4

// These bound a key's history, and so the work of checking it.
const (
	// opsPerKey successful ops retire a key.
	opsPerKey = 32
	// maxOpsPerKey ops of any outcome retire it too, or a bug that also stops
	// the cluster for good would not be checked until the run's end.
	maxOpsPerKey = 512
	// After writableOps successes it is only read, so that a lost write shows.
	writableOps = 20
	// maxOpenWrites limits a key's writes of unknown outcome, each of which can
	// double the checker's search.
	maxOpenWrites = 8
)

// Workload generates reads, writes and compare-and-sets on independent
// registers, and checks each key when it retires. It is safe for concurrent use.
type Workload struct {
	history *history

	mu               sync.Mutex
	rand             *rand.Rand
	threads          []thread
	lanes            [Lanes]*register
	lastValue        int
	checked, unknown int
}

type thread struct {
	process  int64
	register *register // nil when the thread is free
	call     call
}

type register struct {
	key                            int
	calls                          []call
	ended, ok, openWrites, pending int
	// latest is the last value seen, from which a CAS is likely to succeed.
	latest int
}

func newWorkload(h *history, concurrency int, seed int64) *Workload {
	w := &Workload{history: h, rand: Rand(seed, "workload"), threads: make([]thread, concurrency)}
	for i := range w.threads {
		w.threads[i].process = int64(i)
	}
	for key := range w.lanes {
		w.lanes[key] = newRegister(key)
	}
	return w
}

func newRegister(key int) *register {
	return &register{key: key, calls: make([]call, 0, opsPerKey+maxOpenWrites)}
}

// Invoke records and returns the next op of a free thread. As in Jepsen, thread
// t talks to node t modulo the number of nodes.
func (w *Workload) Invoke(threadID int) Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.lanes[Lanes-bits.Len(1+w.rand.UintN(1<<Lanes-1))]
	request := Request{F: Func(w.rand.IntN(3)), Key: r.key}
	if r.ok >= writableOps || r.openWrites >= maxOpenWrites {
		request.F = Read
	}
	if request.F != Read {
		w.lastValue++
		request.Value = w.lastValue
		r.openWrites++
	}
	if request.F == CAS {
		request.Old = r.latest
	}
	r.pending++
	t := &w.threads[threadID]
	t.register, t.call = r, call{Request: request, process: t.process}
	op := w.record(t, "")
	t.call.invoked, t.call.began = op.Index, op.Time
	return request
}

// Complete records the end of a thread's op, and checks its key if that retires.
func (w *Workload) Complete(threadID int, reply Reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.complete(&w.threads[threadID], reply)
}

func (w *Workload) complete(t *thread, reply Reply) {
	r, c := t.register, &t.call
	c.outcome = reply.Type
	if c.F == Read {
		c.Value = reply.Value
		if c.outcome == edn.Info {
			c.outcome = edn.Fail
		}
	}
	op := w.record(t, reply.Error)
	c.completed, c.ended = op.Index, op.Time
	r.add(*c)
	t.register = nil
	if c.outcome == edn.Info {
		t.process += int64(len(w.threads))
	}
	if r.ok < opsPerKey && r.ended < maxOpsPerKey {
		return
	}
	if lane := r.key % Lanes; w.lanes[lane] == r {
		w.lanes[lane] = newRegister(r.key + Lanes)
	}
	if r.pending == 0 {
		w.check(r)
	}
}

// add keeps a finished call. Like Knossos, the checker ignores failed ops.
func (r *register) add(c call) {
	r.pending--
	r.ended++
	if c.F != Read && c.outcome != edn.Info {
		r.openWrites--
	}
	if c.outcome != edn.Fail {
		r.calls = append(r.calls, c)
	}
	if c.outcome == edn.OK {
		r.ok++
		r.latest = c.Value
	}
}

func (w *Workload) record(t *thread, problem string) edn.Op {
	op := edn.Op{Type: t.call.outcome, Process: t.process, F: t.call.F.String()}
	return w.history.add(op, func() string { return fmt.Sprintf("[%d %s]", t.call.Key, t.call.value()) }, problem)
}

func (w *Workload) check(r *register) {
	w.checked++
	switch linearizable(r.calls, maxCheckerSteps) {
	case Invalid:
		culprit := firstUnexplained(r.calls)
		w.history.found(Finding{
			Kind: NotLinearizable, Began: culprit.ended,
			Summary: fmt.Sprintf("key %d is not linearizable", r.key), Evidence: describe(r.calls, culprit), Grounds: groundsOf(r.calls, culprit),
		})
	case Unknown:
		w.unknown++
	case Valid:
	}
}

func (w *Workload) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.threads {
		if t := &w.threads[i]; t.register != nil {
			w.complete(t, Reply{Type: edn.Info, Error: "the run ended"})
		}
	}
	for _, r := range w.lanes {
		if len(r.calls) > 0 {
			w.check(r)
		}
	}
}
