package timeline

import (
	"slices"

	"qnemesis/internal/gobbed"
)

// Abstraction is a value that travels along the timeline as a vector clock
// does. Every node starts at the zero V. Messages share the values that they
// carry, so neither method may change its arguments.
type Abstraction[V any] interface {
	// Update returns a node's value after one of its events.
	Update(before V, event Event) V
	// Merge returns a node's value after it receives another.
	Merge(own, received V) V
}

// maxCarried bounds the messages whose values a Carrier keeps.
const maxCarried = 1 << 20

// Carrier carries an abstraction's values along released events. The zero value is ready to use.
type Carrier[V any] struct{ s carrierState[V] }

type carrierState[V any] struct {
	Nodes []V
	// Sent holds the value of each message from number First on.
	Sent  []V
	First uint64
}

// Visit takes the next released event, and returns its node's value after it.
func (c *Carrier[V]) Visit(abstraction Abstraction[V], event Event) V {
	c.s.Nodes = grown(c.s.Nodes, int(event.Node))
	value := c.s.Nodes[event.Node]
	if at := event.Recv - c.s.First; event.Recv != 0 && at < uint64(len(c.s.Sent)) {
		value = abstraction.Merge(value, c.s.Sent[at])
	}
	value = abstraction.Update(value, event)
	c.s.Nodes[event.Node] = value
	if event.Send != 0 {
		if len(c.s.Sent) == maxCarried {
			c.s.Sent = slices.Delete(c.s.Sent, 0, maxCarried/2)
		}
		c.s.First = event.Send - uint64(len(c.s.Sent))
		c.s.Sent = append(c.s.Sent, value)
	}
	return value
}

// Reset starts a new window: earlier events and messages no longer count.
func (c *Carrier[V]) Reset() {
	clear(c.s.Nodes)
	c.s.Sent = c.s.Sent[:0]
}

// MarshalBinary saves the values.
func (c *Carrier[V]) MarshalBinary() ([]byte, error) { return gobbed.Marshal(&c.s) }

// UnmarshalBinary restores what MarshalBinary saved.
func (c *Carrier[V]) UnmarshalBinary(data []byte) error { return gobbed.Unmarshal(data, &c.s) }

// Clock is a vector clock: a count for each node, 0 past its end.
type Clock []uint32

func (c Clock) at(node int) uint32 {
	if node < len(c) {
		return c[node]
	}
	return 0
}

func (c Clock) ticked(node int) Clock {
	next := make(Clock, max(len(c), node+1))
	copy(next, c)
	next[node]++
	return next
}

// Covers reports whether c knows of everything that other does.
func (c Clock) Covers(other Clock) bool {
	for node, count := range other {
		if count > c.at(node) {
			return false
		}
	}
	return true
}

// VectorClocks is the abstraction that counts every event.
type VectorClocks struct{}

// Update counts the event.
func (VectorClocks) Update(before Clock, event Event) Clock { return before.ticked(int(event.Node)) }

// Merge takes the larger of each count.
func (VectorClocks) Merge(own, received Clock) Clock {
	if own.Covers(received) {
		return own
	}
	merged := make(Clock, max(len(own), len(received)))
	for node := range merged {
		merged[node] = max(own.at(node), received.at(node))
	}
	return merged
}

// grown extends a slice with zero values until index is in it.
func grown[T any](items []T, index int) []T {
	if index < len(items) {
		return items
	}
	return append(items, make([]T, index+1-len(items))...)
}
