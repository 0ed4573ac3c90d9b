package fault

import (
	"slices"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

const (
	// dying is how long a killed process may take to end, and stopping a paused one to be seen stopped.
	dying    = time.Second
	stopping = 2 * timeline.Skew
	// draining is how long a stopped node's buffers may go on sending.
	draining = 300 * time.Millisecond
	// A node's usual traffic is what it sent within chatter of a fault, and as long a silence shows that it has ceased.
	chatter = 2 * time.Second
	// It takes minCrossings messages to refute a partition, as a send and a receive can be matched by mistake.
	minCrossings = 3
	maxSenders   = 1 << 12
)

// vitals are what a node's agent has shown. A time of 0 is never.
type vitals struct {
	// Alive is since when its process has been watched and running, and SeesStops whether a pause would show.
	Alive     time.Duration `cbor:"alive"`
	SeesStops bool          `cbor:"sees-stops"`
	Exited    time.Duration `cbor:"exited"`
	// Stopped is when it last stopped, and Continued when it last ran on.
	Stopped   time.Duration `cbor:"stopped"`
	Continued time.Duration `cbor:"continued"`
	// Sent is when it last sent each sort of message.
	Sent map[string]time.Duration `cbor:"sent"`
}

// crossing follows the messages that a partition should drop.
type crossing struct {
	// Drops has, for each node, those that it shouldn't hear.
	Drops [][]int `cbor:"drops"`
	// Senders are those of the messages sent while it stands, numbered from First.
	Senders []int32 `cbor:"senders"`
	First   uint64  `cbor:"first"`
	Crossed int     `cbor:"crossed"`
}

func (l *Ledger) crossingOf(op Op) *crossing {
	grudge := grudgeIn(op.Result)
	isolates := op.Result.Kind == edn.KindVector && len(op.Result.Items) == 2 && op.Result.Items[0].Name() == "isolated"
	if grudge.Kind != edn.KindMap || !isolates && l.catalogue.Effect(op.F) != protocol.Partition {
		return nil
	}
	cut := &crossing{Drops: make([][]int, len(l.catalogue.Nodes))}
	for node, name := range l.catalogue.Nodes {
		dropped, _ := grudge.Get(name)
		cut.Drops[node] = l.catalogue.NodesIn(dropped)
	}
	return cut
}

// HearAgent takes what a batch of a node's events says of its process, beside the events.
func (l *Ledger) HearAgent(node int, batch *protocol.Events) {
	v := &l.s.Inquest.Nodes[node]
	for _, crash := range batch.Crashes {
		if crash.Kind == protocol.Exit {
			v.Exited = max(v.Exited, crash.Time, 1)
		}
	}
	// These are read as they come, and not from the timeline, which may have no place for their kinds.
	for _, event := range batch.Events {
		switch at := max(1, event.Time); event.Kind {
		case "proc:start":
			v.Alive = at
		case "proc:exit":
			v.Alive, v.Exited, v.Continued = 0, max(v.Exited, at), at
		case "proc:stop":
			v.Stopped = at
		case "proc:continue":
			v.Continued = at
		}
	}
	if batch.Health != nil {
		v.SeesStops = slices.Contains(batch.Health.Watching, "stops")
		if v.Alive == 0 && slices.Contains(batch.Health.Watching, "exits") {
			v.Alive = max(1, batch.Through)
		}
	}
}

// Witness takes events from the timeline.
func (l *Ledger) Witness(events []timeline.Event, nameOf func(timeline.Kind) string) {
	q := &l.s.Inquest
	var standing []*trial
	for i := range q.Trials {
		if t := &q.Trials[i]; t.Watched {
			standing = append(standing, t)
		}
	}
	for _, event := range events {
		if event.Send == 0 && event.Recv == 0 {
			continue
		}
		sort := ""
		if event.Send != 0 {
			sort = sortOf(nameOf(event.Kind))
		}
		for _, t := range standing {
			switch {
			case event.Time >= t.Healing-timeline.Skew:
			case t.Cut != nil && event.Time > t.Completed+timeline.Skew:
				t.Cut.see(event)
			case t.Cut == nil && sort != "" && event.Time > t.Completed+draining && slices.Contains(t.Victims, int(event.Node)):
				q.hearTalk(t, int(event.Node), sort)
			}
		}
		if v := &q.Nodes[event.Node]; sort != "" && len(v.Sent) < timeline.MaxKinds {
			if v.Sent == nil {
				v.Sent = map[string]time.Duration{}
			}
			v.Sent[sort] = event.Time
		}
	}
}

// sortOf leaves out a packet's size. It is empty for what the kernel sends by itself.
func sortOf(kind string) string {
	space := strings.LastIndexByte(kind, ' ')
	if space < 0 || !strings.HasPrefix(kind, "net:") {
		return kind
	}
	if last := kind[space+1:]; last == "open" || last == "close" || last == "reset" {
		return ""
	}
	return kind[:space]
}

func (v *vitals) usualTalk(since time.Duration) (sorts []string) {
	for sort, at := range v.Sent {
		if at >= since {
			sorts = append(sorts, sort)
		}
	}
	slices.Sort(sorts)
	return sorts
}

func (q *inquest) hearTalk(t *trial, node int, sort string) {
	if t.Ceased == nil {
		t.Ceased = map[int][]string{}
	}
	ceased, heard := t.Ceased[node]
	if !heard {
		// A node with no usual talk keeps the empty sort for good, so that it refutes nothing.
		if ceased = q.Nodes[node].usualTalk(t.Invoked - chatter); ceased == nil {
			ceased = []string{""}
		}
	}
	t.Ceased[node] = slices.DeleteFunc(ceased, func(usual string) bool { return usual == sort })
}

func (c *crossing) see(event timeline.Event) {
	if at := event.Recv - c.First; event.Recv != 0 && at < uint64(len(c.Senders)) && slices.Contains(c.Drops[event.Node], int(c.Senders[at])) {
		c.Crossed++
	}
	if event.Send != 0 {
		if len(c.Senders) == maxSenders || event.Send != c.First+uint64(len(c.Senders)) {
			c.Senders, c.First = c.Senders[:0], event.Send
		}
		c.Senders = append(c.Senders, event.Node)
	}
}

// examine rules by what the nodes have shown. It clears Watched once they can show no more.
func (q *inquest) examine(t *trial, seen func(node int) time.Duration) ruling {
	witnesses, through := t.Victims, timeline.End
	if t.Cut != nil {
		witnesses = everyNode(len(q.Nodes))
	}
	for _, node := range witnesses {
		through = min(through, seen(node))
	}
	if through == 0 || t.Healing != timeline.End && through > t.Healing+dying {
		// One has no agent, or it is all over.
		t.Watched = false
	}
	if t.Cut != nil {
		return t.examineCut(through)
	}
	if verdict, watched := q.examineProcess(t, through); watched {
		return verdict
	}
	return q.examineTalk(t, through)
}

func (t *trial) stoodFor(through time.Duration) time.Duration {
	return min(through, t.Healing) - t.Completed
}

func (t *trial) examineCut(through time.Duration) ruling {
	verdict := ruling{Landed: t.Cut.Crossed == 0 && len(t.Cut.Senders) > 0 && t.stoodFor(through) > chatter}
	if t.Cut.Crossed >= minCrossings {
		verdict = ruling{Cause: "the agents saw packets cross it; the test's net may be a no-op, or the nodes may talk over other addresses than their names'"}
	}
	if !t.Watched {
		t.Cut.Senders = nil
	}
	return verdict
}

// examineProcess also reports whether every victim's process was being watched.
func (q *inquest) examineProcess(t *trial, through time.Duration) (verdict ruling, watched bool) {
	watched = true
	for _, node := range t.Victims {
		v, since := &q.Nodes[node], max(1, t.Invoked-timeline.Skew)
		if t.Effect == protocol.Kill && v.Exited >= since || t.Effect == protocol.Pause && (v.Stopped > v.Continued || v.Stopped >= since) {
			return ruling{Landed: true}, true
		}
		watched = watched && v.Alive > 0 && v.Alive <= t.Invoked && (t.Effect == protocol.Kill || v.SeesStops)
	}
	switch {
	case watched && t.Effect == protocol.Kill && through > t.Completed+dying:
		verdict.Cause = "the agent saw the process live on"
	case watched && t.Effect == protocol.Pause && t.stoodFor(through) > stopping:
		verdict.Cause = "the agent never saw the process stop"
	}
	return verdict, watched
}

// examineTalk wants every sort of message to go on, as other processes on the node may send some.
func (q *inquest) examineTalk(t *trial, through time.Duration) ruling {
	goesOn := true
	for _, node := range t.Victims {
		ceased, heard := t.Ceased[node]
		if !heard && t.stoodFor(through) > chatter && q.Nodes[node].usualTalk(t.Invoked-chatter) != nil {
			return ruling{Landed: true}
		}
		goesOn = goesOn && heard && len(ceased) == 0
	}
	// A process that is slow to die has its last words.
	if goesOn && t.stoodFor(through) > dying {
		return ruling{Cause: "the agent saw the node's packets go on as before"}
	}
	return ruling{}
}
