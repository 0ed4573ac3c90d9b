package sim

import (
	"math/rand/v2"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"qnemesis/nemesis"
)

// span is a range of durations, all equally likely.
type span struct{ min, max time.Duration }

func (s span) draw(r *rand.Rand) time.Duration {
	return s.min + time.Duration(r.Int64N(int64(s.max-s.min)+1))
}

// what says which kind of happening it is.
type what uint8

const (
	// These are inputs, which wait in a process's inbox.
	tickDue what = iota
	messageArrives
	requestArrives
	snapshotDelivered
	snapshotLost
	memberChangeAsked

	stageEnds
	clientsDue
	replyArrives
	nemesisDue
	actionEnds
	freezeExpires
	triggerNoticed
	noiseDue
	runEnds
)

// happening is something due at a moment of virtual time.
type happening struct {
	at   time.Duration
	what what
	// node and peer are positions in cluster.nodes.
	node, peer uint8
	// serial tells a timer from those that it replaced.
	serial    uint32
	messageID nemesis.MessageID
	message   *pb.Message
	request   *request
}

// agenda holds the happenings to come, the soonest last. Most are due within
// milliseconds and go in near the end, which beats a heap at this size.
type agenda []happening

// add puts a happening after those already due at the same time.
func (a *agenda) add(h happening) {
	due := append(*a, h)
	i := len(due) - 1
	for ; i > 0 && due[i-1].at <= h.at; i-- {
		due[i] = due[i-1]
	}
	due[i] = h
	*a = due
}

func (a *agenda) next() happening {
	h := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return h
}

// queue is first in, first out, and reuses its memory once it is empty.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int    { return len(q.items) - q.head }
func (q *queue[T]) push(item T) { q.items = append(q.items, item) }

func (q *queue[T]) pop() T {
	item := q.items[q.head]
	if q.head++; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
	return item
}
