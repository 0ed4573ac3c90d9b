package sim

import (
	"math/rand/v2"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/target"
)

const (
	concurrency   = 2 * nodeCount
	clientTimeout = 2 * time.Second
)

// betweenOps staggers the clients to eight ops a second.
var betweenOps = span{0, 250 * time.Millisecond}

// request is a client op on its way through a node.
type request struct {
	target.Request
	thread   uint8
	id       uint32
	deadline time.Duration
	// readIndex is the entry that a read must wait for, once that is known.
	readIndex uint64
	reply     target.Reply
}

// clients are the test's worker threads.
type clients struct {
	cluster *cluster
	rand    *rand.Rand
	lastID  uint32
	waiting [concurrency]*request
}

// act times out overdue ops, and gives a free thread a new one.
func (cs *clients) act() {
	c := cs.cluster
	free := make([]uint8, 0, concurrency)
	for thread, r := range cs.waiting {
		if r != nil && r.deadline <= c.now {
			cs.complete(r, target.Reply{Type: edn.Info, Error: "timeout"})
		}
		if cs.waiting[thread] == nil {
			free = append(free, uint8(thread))
		}
	}
	if len(free) > 0 {
		thread := free[cs.rand.IntN(len(free))]
		cs.lastID++
		r := &request{Request: c.test.Workload.Invoke(int(thread)), thread: thread, id: cs.lastID, deadline: c.now + clientTimeout}
		cs.waiting[thread] = r
		c.after(networkLatency.draw(cs.rand), happening{what: requestArrives, node: thread % nodeCount, request: r})
	}
	c.after(betweenOps.draw(cs.rand), happening{what: clientsDue})
}

func (cs *clients) arrive(n *node, h *happening) {
	if n.process.listening() {
		n.process.wake(h)
	} else {
		cs.answer(h.request, target.Reply{Type: edn.Fail, Error: "connection refused"})
	}
}

func (cs *clients) answer(r *request, reply target.Reply) {
	r.reply = reply
	cs.cluster.after(networkLatency.draw(cs.cluster.rand), happening{what: replyArrives, request: r})
}

// complete ends an op, unless its thread has given up on it.
func (cs *clients) complete(r *request, reply target.Reply) {
	if cs.waiting[r.thread] == r {
		cs.waiting[r.thread] = nil
		cs.cluster.test.Workload.Complete(int(r.thread), reply)
	}
}
