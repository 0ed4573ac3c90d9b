package sim

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"qnemesis/edn"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// What Jepsen's ops take over ssh. A fault lands when its op completes.
var (
	firewallLatency = span{35 * time.Millisecond, 45 * time.Millisecond}
	commandLatency  = span{110 * time.Millisecond, 240 * time.Millisecond}
)

// nemesisThread carries out one action at a time.
type nemesisThread struct {
	cluster *cluster
	seed    int64
	action  *target.Action
	// rand depends only on the seed and the action's time, so that dropping one
	// action from a schedule doesn't change the others.
	rand   *rand.Rand
	serial uint32
	done   bool
}

// wakeAt replaces the thread's alarm. A busy thread takes its turn when it is free.
func (t *nemesisThread) wakeAt(at time.Duration) {
	if t.action == nil && !t.done {
		t.serial++
		t.cluster.agenda.add(happening{at: at, what: nemesisDue, serial: t.serial})
	}
}

func (t *nemesisThread) turn(serial uint32) {
	if serial != t.serial {
		return
	}
	c := t.cluster
	turn, err := c.test.Driver.Next()
	c.observer.arm(c.test.Driver.Triggers())
	switch {
	case err != nil:
		c.fail(err)
	case turn.Done:
		t.done = true
		c.after(target.Recovery, happening{what: runEnds})
	case turn.Action == nil:
		t.wakeAt(turn.Wake)
	default:
		t.action, t.rand = turn.Action, target.Rand(t.seed^int64(c.now), "nemesis")
		latency := commandLatency
		if f := t.action.F; f == target.StartPartition || f == target.StopPartition {
			latency = firewallLatency
		}
		c.after(latency.draw(t.rand), happening{what: actionEnds})
	}
}

func (t *nemesisThread) complete() {
	c, action := t.cluster, t.action
	c.test.Driver.Complete(action, t.carryOut(action))
	c.observer.thaw(action.Decision)
	t.action = nil
	t.wakeAt(c.now)
}

func (t *nemesisThread) carryOut(a *target.Action) error {
	c := t.cluster
	switch a.F {
	case target.StartPartition, target.StopPartition:
		c.partition(a.Grudge)
	case target.RemoveNode, target.AddNode:
		return t.changeMembers(a.F == target.AddNode, c.nodeNamed(a.Nodes[0]))
	default:
		for _, n := range c.nodes {
			if slices.Contains(a.Nodes, n.name()) {
				c.signal(n, a.F)
			}
		}
	}
	return nil
}

// partition adds a grudge to the firewalls; nil clears them.
func (c *cluster) partition(grudge target.Grudge) {
	for _, n := range c.nodes {
		for from, name := range nodeNames {
			n.dropsFrom[from] = grudge != nil && (n.dropsFrom[from] || slices.Contains(grudge[n.name()], name))
		}
	}
}

func (c *cluster) signal(n *node, f string) {
	switch p := n.process; {
	case f == target.Kill:
		c.kill(n)
	case f == target.PowerLoss:
		c.cutPower(n)
	case f == target.Start:
		c.start(n)
	case p != nil:
		p.paused = f == target.Pause
		p.run()
	}
}

// changeMembers hands the change to any node that says it leads, which may
// refuse it or fail to commit it.
func (t *nemesisThread) changeMembers(add bool, n *node) error {
	leaders := t.cluster.Primaries()
	if len(leaders) == 0 {
		return errors.New("no leader")
	}
	leader := t.cluster.nodeNamed(leaders[t.rand.IntN(len(leaders))])
	leader.process.wake(&happening{what: memberChangeAsked, message: memberChange(add, n.id())})
	return nil
}

// Primaries are the nodes that would say that they lead. A paused one can't answer.
func (c *cluster) Primaries() []string {
	var names []string
	for _, n := range c.nodes {
		if p := n.process; p != nil && !p.paused && p.role == raft.StateLeader {
			names = append(names, n.name())
		}
	}
	return names
}

// Offers are, while there is a leader to ask, the return of any node that is out
// and the removal of any member that can be spared.
func (c *cluster) Offers() []nemesis.Offer {
	if len(c.Primaries()) == 0 {
		return nil
	}
	removable := len(c.members.voters) > minMembers
	offers := make([]nemesis.Offer, 0, nodeCount)
	for _, n := range c.nodes {
		if !c.members.has(n.id()) {
			offers = append(offers, nemesis.Offer{F: edn.Keyword(target.AddNode), Value: edn.String(n.name()), Heals: true})
		} else if removable {
			offers = append(offers, nemesis.Offer{F: edn.Keyword(target.RemoveNode), Value: edn.String(n.name())})
		}
	}
	return offers
}
