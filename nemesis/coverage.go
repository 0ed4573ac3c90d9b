package nemesis

import (
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/timeline"
)

const (
	// WindowLength is the span of a Window: the published length of a step.
	WindowLength = 2500 * time.Millisecond
	// calibrationWindows is how many calm windows set a campaign's ε.
	calibrationWindows = 10
	// settling is how long after healing a window may start and still count as calm.
	settling = WindowLength
)

// coverage measures a run's states, the same way for every strategy.
type coverage struct {
	// End is the end of the open window.
	End     time.Duration
	Summary timeline.Summariser
	Closed  int
	// Clients counts each node's ops in the windows that haven't closed, by their ends.
	Clients []windowClients
	Nodes   int
	// Troubles are the spans in which faults were active, as far as they matter to open windows.
	Troubles  []span
	States    stateSet
	NewStates int
	Kinds     timeline.KindSet
	Cross     []timeline.KindSet
}

type windowClients struct {
	End   time.Duration
	Nodes []ByType
}

type span struct{ From, To time.Duration }

func newCoverage(nodes int) coverage {
	return coverage{End: WindowLength, Nodes: nodes}
}

func windowEnd(t time.Duration) time.Duration { return t.Truncate(WindowLength) + WindowLength }

func (c *coverage) countClientOp(node int, typ edn.OpType, at time.Duration) {
	if len(c.Clients) == 0 || at >= c.Clients[len(c.Clients)-1].End {
		c.Clients = append(c.Clients, windowClients{windowEnd(at), make([]ByType, c.Nodes)})
	}
	c.Clients[len(c.Clients)-1].Nodes[node].Count(typ)
}

// disturb notes that the nemesis has started on something.
func (c *coverage) disturb(at time.Duration) {
	if len(c.Troubles) == 0 || c.Troubles[len(c.Troubles)-1].To != timeline.End {
		c.Troubles = append(c.Troubles, span{at, timeline.End})
	}
}

// settle notes that everything is healed.
func (c *coverage) settle(at time.Duration) { c.Troubles[len(c.Troubles)-1].To = at + settling }

func (c *coverage) crossPairs() int {
	pairs := 0
	for i := range c.Cross {
		pairs += c.Cross[i].Len()
	}
	return pairs
}

// closeWindows closes the window that ends by now. Windows without events leave no record.
func (r *Run) closeWindows(now time.Duration) {
	if now >= r.s.Coverage.End {
		r.closeWindow()
		r.s.Coverage.End = windowEnd(now)
	}
}

// closeLastWindow counts the pairs of a window that the run's end cut short.
// Being short would make it look like a new state, so it is one only in a run that has no other.
func (r *Run) closeLastWindow() {
	if r.s.Coverage.Closed == 0 {
		r.closeWindow()
	}
	r.s.Coverage.addPairs()
}

func (c *coverage) addPairs() {
	summary := c.Summary.Summary()
	c.Cross = append(c.Cross, make([]timeline.KindSet, max(0, len(summary.Cross)-len(c.Cross)))...)
	for kind := range summary.Kinds.All() {
		c.Cross[kind].Union(&summary.Cross[kind])
	}
}

func (r *Run) closeWindow() {
	c, campaign := &r.s.Coverage, &r.campaign.s
	summary := c.Summary.Summary()
	if summary.Kinds.Len() == 0 {
		return
	}
	c.Troubles = slices.DeleteFunc(c.Troubles, func(s span) bool { return s.To <= c.End-WindowLength })
	window := Window{
		Number: c.Closed, End: c.End, Signature: summary.Sign(&campaign.Kinds), Clients: make([]ByType, c.Nodes),
		// The first window holds the system's start.
		Calm: c.Closed > 0 && (len(c.Troubles) == 0 || c.Troubles[0].From >= c.End),
	}
	for len(c.Clients) > 0 && c.Clients[0].End <= c.End {
		window.Clients, c.Clients = c.Clients[0].Nodes, c.Clients[1:]
	}
	window.State, window.New = r.classify(r.campaign.states, &window.Signature)
	if window.Calm && !campaign.Calibrated {
		r.campaign.calibrateWith(window.Signature)
	}
	c.States.add(window.State)
	if window.New {
		c.NewStates++
	}
	c.addPairs()
	c.Summary.Reset()
	c.Closed++
	r.s.Records.Windows = append(r.s.Records.Windows, window)
}
