package nemesis_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

var (
	keyword  = edn.Keyword
	toyNodes = []string{"n1", "n2", "n3", "n4", "n5"}
)

func toySetup() nemesis.Setup {
	specs := func(names ...string) (values []edn.Value) {
		for _, name := range names {
			values = append(values, keyword(name))
		}
		return values
	}
	return nemesis.Setup{Name: "toy", Nodes: toyNodes, Seed: 7, Triggers: true, FaultRate: 20, Faults: []nemesis.Fault{
		{F: keyword("kill"), Values: specs("one", "majority", "primaries"), Undo: &nemesis.Undo{F: keyword("start"), Value: keyword("all")}},
		{F: keyword("pause"), Values: specs("one", "minority"), Undo: &nemesis.Undo{F: keyword("resume"), Value: keyword("all")}},
		{F: keyword("start-partition"), Values: specs("one", "majorities-ring"), Undo: &nemesis.Undo{F: keyword("stop-partition")}},
		{F: keyword("compact")},
	}}
}

// toy is just enough of a cluster to give a strategy something to react to.
type toy struct {
	random *rand.Rand
	// stopped holds the nodes under each fault.
	stopped map[string][]string
	shrunk  bool
	// electing is when the cluster next has a leader.
	electing time.Duration
	messages nemesis.MessageID
}

func newToy() *toy { return &toy{random: rand.New(rand.NewPCG(1, 2)), stopped: map[string][]string{}} }

func (c *toy) chance(oneIn int) bool { return c.random.IntN(oneIn) == 0 }

func (c *toy) anyNode() string { return toyNodes[c.random.IntN(len(toyNodes))] }

func (c *toy) running() []string {
	return slices.DeleteFunc(slices.Clone(toyNodes), func(node string) bool {
		return slices.Contains(c.stopped["kill"], node) || slices.Contains(c.stopped["pause"], node)
	})
}

func (c *toy) serves(now time.Duration) bool { return now >= c.electing && len(c.running()) > 2 }

func (c *toy) offers() []nemesis.Offer {
	if c.shrunk {
		return []nemesis.Offer{{F: keyword("grow"), Value: edn.String("n5"), Heals: true}}
	}
	return []nemesis.Offer{{F: keyword("shrink"), Value: edn.String("n5")}}
}

// suffer carries an op out, and returns its completion's value and the kinds of event that follow.
func (c *toy) suffer(f string, value edn.Value, now time.Duration) (result edn.Value, kinds []string) {
	kinds = []string{"log:saw " + f}
	if c.chance(3) {
		c.electing, kinds = now+time.Duration(c.random.IntN(2500))*time.Millisecond, append(kinds, "fn:elect")
	}
	switch f {
	case "kill", "pause":
		targets := value.Items
		if value.Kind == edn.KindKeyword && now >= c.electing {
			targets = []edn.Value{edn.String("n1")}
		}
		result = edn.Map()
		for _, node := range targets {
			c.stopped[f], result.Items = append(c.stopped[f], node.Text), append(result.Items, node, keyword("done"))
		}
		return result, kinds
	case "start":
		c.stopped["kill"], kinds = nil, append(kinds, "fn:open", "fn:replay")
	case "resume":
		c.stopped["pause"] = nil
	case "shrink", "grow":
		c.shrunk = f == "shrink"
	}
	if c.chance(6) {
		kinds = append(kinds, "fn:snapshot")
	}
	return value, kinds
}

// batches gives each node its events up to now: a heartbeat between two nodes, and the kinds on one.
func (c *toy) batches(now time.Duration, kinds []string) []nemesis.Events {
	events := map[string][]nemesis.Event{}
	if up := c.running(); len(up) > 1 {
		c.messages++
		events[up[0]] = []nemesis.Event{{Time: now, Kind: "net:beat", Send: c.messages}}
		events[up[1]] = []nemesis.Event{{Time: now, Kind: "net:beat", Recv: c.messages}}
		node := up[c.random.IntN(len(up))]
		for _, kind := range kinds {
			events[node] = append(events[node], nemesis.Event{Time: now, Kind: kind})
		}
	}
	var batches []nemesis.Events
	for _, node := range toyNodes {
		batches = append(batches, nemesis.Events{Node: node, Through: now, Events: events[node]})
	}
	return batches
}
