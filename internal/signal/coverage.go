package signal

import (
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

// settling is how long after healing a window may start and still count as calm.
const settling = protocol.WindowLength

// coverage measures a run's states, on windows of a fixed length.
type coverage struct {
	// End is the end of the open window.
	End     time.Duration       `cbor:"end"`
	Summary timeline.Summariser `cbor:"summary"`
	Closed  int                 `cbor:"closed"`
	// Clients counts each node's ops in the windows that haven't closed, by their ends.
	Clients []windowClients `cbor:"clients"`
	// Troubles are the spans in which faults were active, as far as they matter to open windows.
	Troubles  []span             `cbor:"troubles"`
	States    stateSet           `cbor:"states"`
	NewStates int                `cbor:"new-states"`
	Kinds     timeline.KindSet   `cbor:"kinds"`
	Cross     []timeline.KindSet `cbor:"cross"`
	// Forgotten counts the run's kinds that have given up their places.
	Forgotten int `cbor:"forgotten"`
}

type windowClients struct {
	End   time.Duration     `cbor:"end"`
	Nodes []protocol.ByType `cbor:"nodes"`
}

type span struct {
	From time.Duration `cbor:"from"`
	To   time.Duration `cbor:"to"`
}

func windowEnd(t time.Duration) time.Duration {
	return t.Truncate(protocol.WindowLength) + protocol.WindowLength
}

// CalmWindowsEnd returns how long a cluster that was healed at a time must be left alone, to give so many calm windows.
func CalmWindowsEnd(healed time.Duration, windows int) time.Duration {
	return windowEnd(healed+settling) + time.Duration(windows)*protocol.WindowLength
}

func (c *coverage) countClientOp(nodes, node int, typ edn.OpType, at time.Duration) {
	if len(c.Clients) == 0 || at >= c.Clients[len(c.Clients)-1].End {
		c.Clients = append(c.Clients, windowClients{windowEnd(at), make([]protocol.ByType, nodes)})
	}
	c.Clients[len(c.Clients)-1].Nodes[node].Count(typ)
}

// Disturb notes that the nemesis has started on something.
func (r *Recorder) Disturb(at time.Duration) {
	if c := &r.s.Coverage; len(c.Troubles) == 0 || c.Troubles[len(c.Troubles)-1].To != timeline.End {
		c.Troubles = append(c.Troubles, span{at, timeline.End})
	}
}

// Settle notes that everything is healed.
func (r *Recorder) Settle(at time.Duration) {
	if troubles := r.s.Coverage.Troubles; len(troubles) > 0 {
		troubles[len(troubles)-1].To = at + settling
	}
}

// OpenWindowEnd returns the end of the first window that hasn't closed.
func (r *Recorder) OpenWindowEnd() time.Duration { return r.s.Coverage.End }

func (c *coverage) crossPairs() int {
	pairs := 0
	for i := range c.Cross {
		pairs += c.Cross[i].Len()
	}
	return pairs
}

// closeWindows closes the window that ends by now. Windows without events leave no record.
func (r *Recorder) closeWindows(now time.Duration) {
	if now >= r.s.Coverage.End {
		r.closeWindow()
		r.s.Coverage.End = windowEnd(now)
	}
}

// closeLastWindow counts the pairs of a window that the run's end cut short.
// Being short would make it look like a new state, so it is one only in a run that has no other.
func (r *Recorder) closeLastWindow() {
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

func (r *Recorder) closeWindow() {
	c := &r.s.Coverage
	summary := c.Summary.Summary()
	if summary.Kinds.Len() == 0 {
		return
	}
	c.Troubles = slices.DeleteFunc(c.Troubles, func(s span) bool { return s.To <= c.End-protocol.WindowLength })
	window := protocol.Window{
		Number: c.Closed, End: c.End, Signature: r.atlas.Kinds.Sign(summary), Clients: make([]protocol.ByType, len(r.nodes)),
		// The first window holds the system's start.
		Calm: c.Closed > 0 && (len(c.Troubles) == 0 || c.Troubles[0].From >= c.End),
	}
	for len(c.Clients) > 0 && c.Clients[0].End <= c.End {
		window.Clients, c.Clients = c.Clients[0].Nodes, c.Clients[1:]
	}
	window.State, window.New = r.atlas.States.Classify(&window.Signature)
	if window.Calm && !r.atlas.Calibrated() {
		r.atlas.calibrateWith(window.Signature)
	}
	c.States.add(window.State)
	if window.New {
		c.NewStates++
	}
	c.addPairs()
	c.Summary.Reset()
	c.Closed++
	r.closed = append(r.closed, window)
}
