package sim

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

const (
	// logDelay is how long a log line takes to reach a trigger.
	logDelay = 200 * time.Millisecond
	// defaultHold releases a node whose strike never comes, if the chooser sets no limit.
	defaultHold = time.Second
	// rarestNoise is how many times rarer the last noisy kind is than the first.
	rarestNoise = 10_000
)

var betweenNoise = span{0, 200 * time.Millisecond}

// observer is the agent on every node: it collects events and fires triggers.
type observer struct {
	cluster *cluster
	chooser target.Chooser
	level   Observation
	names   []string
	kinds   map[string]kind
	batch   int64
	events  [nodeCount][]nemesis.Event
	flushed [nodeCount]nemesis.Events
	// armed holds the trigger, if any, for each kind on each node.
	armed    [][nodeCount]*nemesis.Trigger
	logLines queue[nemesis.Firing]
	// firing is set during a call to the chooser, whose panics are not the node's.
	firing bool

	noise *rand.Rand
	// noiseOdds are the cumulative weights of the noisy kinds.
	noiseOdds []float64
}

func newObserver(c *cluster, config Config, chooser target.Chooser) observer {
	o := observer{cluster: c, chooser: chooser, level: config.Observe, names: kindNames(), kinds: map[string]kind{}}
	total := 0.0
	for i := range config.NoisyKinds {
		o.names = append(o.names, fmt.Sprintf("worker.task%d", i+1))
		total += math.Pow(rarestNoise, -float64(i)/float64(max(1, config.NoisyKinds-1)))
		o.noiseOdds = append(o.noiseOdds, total)
	}
	if config.NoisyKinds > 0 {
		o.noise = target.Rand(config.Seed, "noise")
		c.after(0, happening{what: noiseDue})
	}
	for k, name := range o.names {
		o.kinds[name] = kind(k)
	}
	o.armed = make([][nodeCount]*nemesis.Trigger, len(o.names))
	return o
}

func (o *observer) arm(triggers []nemesis.Trigger) {
	clear(o.armed)
	for _, trigger := range triggers {
		k, known := o.kinds[trigger.Kind]
		for n, name := range nodeNames {
			if known && o.armed[k][n] == nil && slices.Contains(trigger.Nodes, name) {
				o.armed[k][n] = new(trigger)
			}
		}
	}
}

// see records an event in a process, which may be frozen on return. For a
// message, peer is its other end and one of send and receive is its id.
func (o *observer) see(p *process, k kind, peer string, send, receive nemesis.MessageID) {
	if k == unseen || o.level != Functions && (o.level == None || !k.logged()) {
		return
	}
	c, n := o.cluster, p.node
	o.events[n.index] = append(o.events[n.index], nemesis.Event{Time: c.now, Kind: o.names[k], Send: send, Recv: receive})
	trigger := o.armed[k][n.index]
	if trigger == nil {
		return
	}
	o.disarm(k, trigger.ID)
	firing := nemesis.Firing{Trigger: trigger.ID, Kind: trigger.Kind, Node: n.name(), Time: c.now, Peer: peer}
	if o.level == Logs {
		o.logLines.push(firing)
		c.after(logDelay, happening{what: logLineRead})
		return
	}
	firing.Frozen = trigger.Freeze
	if strike := o.fire(firing); firing.Frozen && strike.Decision != 0 {
		hold := cmp.Or(max(strike.Hold, 0), defaultHold)
		p.frozenFor, p.frozenUntil = strike.Decision, c.now+hold
		c.after(hold, happening{what: freezeExpires, node: n.index})
	}
}

// disarm makes a trigger fire once, unless a later decision lists it again.
func (o *observer) disarm(k kind, id int64) {
	for n, trigger := range o.armed[k] {
		if trigger != nil && trigger.ID == id {
			o.armed[k][n] = nil
		}
	}
}

func (o *observer) readLogLine() { o.fire(o.logLines.pop()) }

func (o *observer) fire(firing nemesis.Firing) nemesis.Strike {
	o.firing = true
	strike, err := o.chooser.Fire(firing)
	o.firing = false
	if err != nil {
		o.cluster.fail(fmt.Errorf("firing a trigger: %w", err))
		return nemesis.Strike{}
	}
	if strike.Decision != 0 {
		o.cluster.nemesis.wakeAt(o.cluster.now)
	}
	return strike
}

// thaw releases the node that was frozen for a decision. If that paused it, it stays paused.
func (o *observer) thaw(decision int64) {
	for _, n := range o.cluster.nodes {
		if p := n.process; p != nil && decision != 0 && p.frozenFor == decision {
			p.frozenFor = 0
			p.run()
		}
	}
}

func (o *observer) expire(n *node) {
	if p := n.process; p != nil && p.frozenUntil <= o.cluster.now {
		o.thaw(p.frozenFor)
	}
}

func (o *observer) makeNoise() {
	i, _ := slices.BinarySearch(o.noiseOdds, o.noise.Float64()*o.noiseOdds[len(o.noiseOdds)-1])
	if p := o.cluster.nodes[o.noise.IntN(nodeCount)].process; p != nil && !p.stopped() {
		o.see(p, firstNoiseKind+kind(i), "", 0, 0)
	}
	o.cluster.after(betweenNoise.draw(o.noise), happening{what: noiseDue})
}

// FlushEvents sends the chooser every node's events up to now.
func (c *cluster) FlushEvents(now time.Duration) error {
	o := &c.observer
	if o.level == None {
		return nil
	}
	for n, events := range o.events {
		o.flushed[n], o.events[n] = nemesis.Events{Node: nodeNames[n], Through: now, Events: events}, events[:0]
	}
	o.batch++
	return target.AddEventsOfNodes(o.chooser, o.batch-1, o.flushed[:])
}
