package sim

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

const (
	// lateness is how long a log line or a packet takes to reach a trigger.
	lateness = 40 * time.Millisecond
	// defaultHold releases a node whose strike never comes, if the chooser sets no limit.
	defaultHold = time.Second
	// rarestNoise is how many times rarer the last noisy kind is than the first.
	rarestNoise = 10_000
)

var betweenNoise = span{0, 200 * time.Millisecond}

// kindInfo is what the agents know of a kind.
type kindInfo struct {
	name           string
	visible, exact bool
	// armed is each node's trigger, if it has one, and last is when the kind last happened there.
	armed [nodeCount]*nemesis.Trigger
	last  [nodeCount]time.Duration
}

// observer is the agent on every node: it collects events and fires triggers.
type observer struct {
	cluster *cluster
	chooser target.Chooser
	level   Observation
	kinds   []kindInfo
	named   map[string]kind
	batch   int64
	events  [nodeCount][]nemesis.Event
	flushed [nodeCount]nemesis.Events
	late    queue[nemesis.Firing]
	// firing is set during a call to the chooser, whose panics are not the node's.
	firing bool

	noise *rand.Rand
	// noiseOdds are the cumulative weights of the noisy kinds.
	noiseOdds []float64
}

func newObserver(c *cluster, config Config, chooser target.Chooser) observer {
	o := observer{cluster: c, chooser: chooser, level: config.Observe, named: map[string]kind{}, noise: target.Rand(config.Seed, "noise")}
	for k, name := range kindNames(config.NoisyKinds) {
		visible := name != "" && (o.level == Functions || o.level == Logs && isLogLine(name))
		o.kinds = append(o.kinds, kindInfo{name: name, visible: visible, exact: isExact(name)})
		// The first release's schedules name a function without its source.
		o.named[name], o.named[strings.TrimPrefix(name, "fn:")] = kind(k), kind(k)
	}
	total, noisy := 0.0, backgroundKinds+config.NoisyKinds
	for i := range noisy {
		total += math.Pow(rarestNoise, -float64(i)/float64(noisy-1))
		o.noiseOdds = append(o.noiseOdds, total)
	}
	if o.level == Functions {
		c.after(0, happening{what: noiseDue})
	}
	return o
}

func (o *observer) arm(triggers []nemesis.Trigger) {
	for k := range o.kinds {
		o.kinds[k].armed = [nodeCount]*nemesis.Trigger{}
	}
	for _, trigger := range triggers {
		armed, own := &o.kinds[o.named[trigger.Kind]].armed, new(trigger)
		for n, name := range nodeNames {
			if armed[n] == nil && slices.Contains(trigger.Nodes, name) {
				armed[n] = own
			}
		}
	}
}

// isDue says whether what a trigger has to come after has happened on a node, recently enough.
func (o *observer) isDue(trigger *nemesis.Trigger, n *node) bool {
	last := o.kinds[o.named[trigger.After]].last[n.index]
	return trigger.After == "" || last > 0 && o.cluster.now-last <= trigger.Within
}

// see records an event in a process, which may be frozen on return. For a
// packet, peer is its other end and one of send and receive is its id.
func (o *observer) see(p *process, k kind, peer string, send, receive nemesis.MessageID) {
	c, n, info := o.cluster, p.node, &o.kinds[k]
	if !info.visible {
		return
	}
	o.events[n.index] = append(o.events[n.index], nemesis.Event{Time: c.now, Kind: info.name, Send: send, Recv: receive})
	trigger := info.armed[n.index]
	fires := trigger != nil && o.isDue(trigger, n)
	if info.last[n.index] = c.now; !fires {
		return
	}
	o.disarm(k, trigger.ID)
	firing := nemesis.Firing{Trigger: trigger.ID, Kind: trigger.Kind, Node: n.name(), Time: c.now, Peer: peer}
	if !info.exact {
		o.late.push(firing)
		c.after(lateness, happening{what: triggerNoticed})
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
	for n, trigger := range o.kinds[k].armed {
		if trigger != nil && trigger.ID == id {
			o.kinds[k].armed[n] = nil
		}
	}
}

func (o *observer) fireLate() { o.fire(o.late.pop()) }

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
