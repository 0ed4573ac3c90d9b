package sim

import (
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	// tickInterval is the time between a leader's heartbeats.
	tickInterval = 250 * time.Millisecond
	// A follower campaigns after from electionTicks to twice that, less one, without a leader.
	electionTicks = 5
	// maxInbox stands for the socket buffers of a process that has stopped reading.
	maxInbox = 256
)

// stage is one piece of a process's work. Its event comes first, so a freeze
// there stops the process before any of it. Its effect comes after its time,
// and then its result: a log line, or the return of a file operation.
type stage struct {
	event, result kind
	takes         span
	do            func(*process)
}

// process is the store on one node, from start to death. It has one thread,
// which works through stages, and plans more when it runs out.
type process struct {
	cluster *cluster
	node    *node

	inbox      queue[happening]
	input      happening
	todo       queue[*stage]
	current    *stage // has had its event, but not its effect
	busy       bool
	tickQueued bool

	paused      bool
	frozenFor   int64 // the decision that will release the process, or 0
	frozenUntil time.Duration

	raft *raft.RawNode // nil until the process listens
	log  raftLog
	// stirred says that raft has had input since it was last found not ready.
	stirred      bool
	ready        raft.Ready
	role         raft.StateType
	term, leader uint64
	foundLeader  bool
	// heard is the tick at which each node last sent it anything, and led the last at which it knew of a leader.
	heard    [nodeCount]int
	led      int
	ticks    int
	patience int // the ticks left until this node campaigns

	store
}

func newProcess(c *cluster, n *node) *process {
	p := &process{cluster: c, node: n}
	p.plan(startUpStages...)
	return p
}

func (p *process) makes(m mistake) bool { return p.cluster.mistake == m }
func (p *process) stopped() bool        { return p.paused || p.frozenFor != 0 }

// listening reports whether a packet for the process, which may be nil, would be accepted.
func (p *process) listening() bool { return p != nil && p.raft != nil && p.inbox.len() < maxInbox }

func (p *process) plan(stages ...*stage) {
	for _, s := range stages {
		p.todo.push(s)
	}
}

func (p *process) after(delay time.Duration, w what) {
	p.cluster.after(delay, happening{what: w, node: p.node.index, serial: p.node.starts})
}

// wake gives the process an input, or the end of its stage's time.
func (p *process) wake(h *happening) {
	switch h.what {
	case stageEnds:
		p.busy = false
	case tickDue:
		p.after(tickInterval, tickDue)
		if p.tickQueued {
			return // a stopped process misses ticks
		}
		p.tickQueued = true
		fallthrough
	default:
		p.inbox.push(*h)
	}
	p.run()
}

// run works until the process is idle, busy or stopped.
func (p *process) run() {
	defer p.dieOnPanic()
	for !p.busy && !p.stopped() {
		switch s := p.current; {
		case s != nil:
			p.current = nil
			if s.do != nil {
				s.do(p)
			}
			p.cluster.observer.see(p, s.result, "", 0, 0)
		case p.todo.len() > 0:
			p.begin(p.todo.pop())
		case p.stirred && p.raft.HasReady():
			p.planReady()
		case p.snapshotDue():
			p.planSnapshot()
		case p.inbox.len() > 0:
			p.input = p.inbox.pop()
			p.planInput()
		default:
			p.stirred = false
			return
		}
	}
}

func (p *process) begin(s *stage) {
	p.current = s
	p.cluster.observer.see(p, s.event, "", 0, 0)
	if s.takes.max > 0 {
		p.busy = true
		p.after(s.takes.draw(p.cluster.rand), stageEnds)
	}
}

func (p *process) dieOnPanic() {
	if p.cluster.observer.firing {
		return
	}
	if cause := recover(); cause != nil {
		p.cluster.kill(p.node)
		p.cluster.test.Crashed(p.node.name(), fmt.Sprintf("%s crashed: panic: %v", p.node.name(), cause))
	}
}

var (
	stepStage = &stage{do: (*process).step}
	tickStage = &stage{do: (*process).tick}
)

func (p *process) planInput() {
	p.stirred = false
	switch in := &p.input; in.what {
	case messageArrives:
		p.current = stepStage
	case requestArrives:
		p.planRequest(in.request)
	case memberChangeAsked:
		p.plan(proposeMembersStage)
	case snapshotDelivered:
		p.raft.ReportSnapshot(uint64(in.peer)+1, raft.SnapshotFinish)
	case snapshotLost:
		p.raft.ReportSnapshot(uint64(in.peer)+1, raft.SnapshotFailure)
	case tickDue:
		p.current = tickStage
	}
}

func (p *process) step() {
	m := p.input.message
	p.heard[p.input.peer] = p.ticks
	if t := m.GetType(); (t == pb.MsgApp || t == pb.MsgHeartbeat || t == pb.MsgSnap) && m.GetTerm() >= p.term {
		p.led = p.ticks
		p.resetElectionTimer()
	}
	_ = p.raft.Step(m) // raft may drop any message, as the network may
	p.stirred = true
}

// tick runs the election timer itself, because raft's jitter can't be seeded.
func (p *process) tick() {
	p.tickQueued = false
	p.ticks++
	p.patience--
	switch {
	case p.role == raft.StateLeader:
		p.led = p.ticks
		p.watchForLaggards()
		p.raft.Tick()
		p.stirred = true
	case p.patience <= 0:
		p.resetElectionTimer()
		// Neither fails; a node that is not a member only forgets its leader.
		_ = p.raft.ForgetLeader()
		_ = p.raft.Campaign()
		p.stirred = true
	}
	p.planUpkeep()
}

func (p *process) resetElectionTimer() {
	p.patience = electionTicks + p.cluster.rand.IntN(electionTicks)
}
