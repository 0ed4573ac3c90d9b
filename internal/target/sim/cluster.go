package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

const nodeCount = 5

var (
	nodeNames      = [nodeCount]string{"n1", "n2", "n3", "n4", "n5"}
	networkLatency = span{200 * time.Microsecond, time.Millisecond}
)

// cluster is the world: the nodes, their network, the clients, the nemesis and the observer.
type cluster struct {
	now     time.Duration
	agenda  agenda
	rand    *rand.Rand // for what the store can tell: latencies and timeouts
	mistake mistake
	test    *target.Test
	over    bool
	err     error

	nodes [nodeCount]*node
	// members is the newest membership that any node has applied.
	members       members
	lastMessageID nemesis.MessageID

	clients  clients
	nemesis  nemesisThread
	observer observer
}

// node is a machine: what outlives the store's process.
type node struct {
	index uint8
	disk  disk
	// process is nil while the node is down, and starts counts its processes.
	process *process
	starts  uint32
	// dropsFrom is the node's firewall, by sender.
	dropsFrom [nodeCount]bool
	// lastArrival keeps each sender's messages in order, as TCP does.
	lastArrival [nodeCount]time.Duration
	// linkDrained is when the buffer of the link from each node will be empty.
	linkDrained [nodeCount]time.Duration
}

func (n *node) id() uint64   { return uint64(n.index) + 1 }
func (n *node) name() string { return nodeNames[n.index] }

func (c *cluster) nodeNamed(name string) *node { return c.nodes[slices.Index(nodeNames[:], name)] }

func newCluster(config Config, chooser target.Chooser) *cluster {
	c := &cluster{rand: target.Rand(config.Seed, "cluster"), members: firstMembers()}
	c.mistake, _ = mistakeNamed(config.Bug)
	c.test = target.NewTest(config.Options, config.Setup(), func() time.Duration { return c.now }, chooser, c)
	c.clients = clients{cluster: c, rand: target.Rand(config.Seed, "clients")}
	c.nemesis = nemesisThread{cluster: c, seed: config.Seed}
	c.observer = newObserver(c, config, chooser)
	for i := range c.nodes {
		c.nodes[i] = &node{index: uint8(i), disk: newDisk()}
		c.start(c.nodes[i])
	}
	c.after(0, happening{what: clientsDue})
	c.nemesis.wakeAt(0)
	return c
}

func (c *cluster) after(delay time.Duration, h happening) {
	h.at = c.now + delay
	c.agenda.add(h)
}

// step moves time on to the next happening.
func (c *cluster) step() {
	h := c.agenda.next()
	c.now = h.at
	n := c.nodes[h.node]
	switch h.what {
	case messageArrives:
		c.deliver(n, &h)
	case tickDue, stageEnds, snapshotDelivered, snapshotLost:
		if n.process != nil && h.serial == n.starts {
			n.process.wake(&h)
		}
	case requestArrives:
		c.clients.arrive(n, &h)
	case replyArrives:
		c.clients.complete(h.request, h.request.reply)
	case clientsDue:
		c.clients.act()
	case nemesisDue:
		c.nemesis.turn(h.serial)
	case actionEnds:
		c.nemesis.complete()
	case freezeExpires:
		c.observer.expire(n)
	case triggerNoticed:
		c.observer.fireLate()
	case noiseDue:
		c.observer.makeNoise()
	case runEnds:
		c.over = true
	}
}

// transmit puts a message on the wire, and returns the id that an observer gives it.
func (c *cluster) transmit(from *node, m *pb.Message) nemesis.MessageID {
	to := c.nodes[m.GetTo()-1]
	c.lastMessageID++
	// A full link drops messages, as a real transport does. Without that, a follower
	// that has lost its log would bounce appends back to its leader without end.
	drained := &to.linkDrained[from.index]
	if *drained > c.now+linkBuffer*linkSpacing && m.GetType() != pb.MsgSnap {
		return c.lastMessageID
	}
	*drained = max(*drained, c.now) + linkSpacing
	arrival := &to.lastArrival[from.index]
	*arrival = max(*arrival, c.now+networkLatency.draw(c.rand))
	c.agenda.add(happening{
		at: *arrival, what: messageArrives, node: to.index, peer: from.index,
		serial: from.starts, message: m, messageID: c.lastMessageID,
	})
	return c.lastMessageID
}

func (c *cluster) deliver(to *node, h *happening) {
	arrives := to.process.listening() && !to.dropsFrom[h.peer]
	if h.message.GetType() == pb.MsgSnap {
		// A snapshot has its own connection, so its sender learns how it went.
		report := happening{what: snapshotLost, node: h.peer, peer: to.index, serial: h.serial}
		if arrives {
			report.what = snapshotDelivered
		}
		c.after(networkLatency.draw(c.rand), report)
	}
	if arrives {
		// The kernel has it, even if the process is paused.
		c.observer.see(to.process, receiveKind(h.message), nodeNames[h.peer], 0, h.messageID)
		to.process.wake(h)
	}
}

func (c *cluster) start(n *node) {
	if n.process == nil {
		n.starts++
		n.process = newProcess(c, n)
		c.after(0, happening{what: stageEnds, node: n.index, serial: n.starts})
	}
}

// kill ends a node's process. The kernel still has what it wrote.
func (c *cluster) kill(n *node) { n.process = nil }

func (c *cluster) cutPower(n *node) {
	c.kill(n)
	n.disk.unsynced = nil
}

// A link takes a burst of linkBuffer messages, and then one every linkSpacing.
const (
	linkBuffer  = 256
	linkSpacing = 10 * time.Millisecond
)
