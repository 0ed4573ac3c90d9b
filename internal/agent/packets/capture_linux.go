package packets

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"qnemesis/internal/agent/observe"
)

// drainInterval is long so that the agent wakes seldom; the kernel stamps each packet.
const drainInterval = 50 * time.Millisecond

// Capture reports the messages between this node and its peers.
//
// It takes sends from the device, but receives from raw IP sockets, which come
// after the firewall: a packet that a partition drops has not been received.
type Capture struct {
	taps    []*tap
	tracker *tracker
	sink    observe.Sink
}

// Open starts capturing. peers names the other nodes, by address.
func Open(peers map[netip.Addr]string, sink observe.Sink) (*Capture, error) {
	if len(peers) == 0 {
		return nil, errors.New("no other node's address is known")
	}
	c := &Capture{tracker: newTracker(peers, sink), sink: sink}
	var v4, v6 []netip.Addr
	for address := range peers {
		if address.Is4() {
			v4 = append(v4, address)
		} else {
			v6 = append(v6, address)
		}
	}
	specs := []tapSpec{{unix.AF_PACKET, 0, sendFilter(v4, len(v6) > 0)}}
	for _, protocol := range []int{protocolTCP, protocolUDP} {
		if len(v4) > 0 {
			specs = append(specs, tapSpec{unix.AF_INET, protocol, ipv4Filter(sourceOffset, v4)})
		}
		if len(v6) > 0 {
			specs = append(specs, tapSpec{unix.AF_INET6, protocol, keepAll()})
		}
	}
	for _, spec := range specs {
		t, err := openTap(spec)
		if err != nil {
			c.close()
			return nil, fmt.Errorf("opening a raw socket, which needs CAP_NET_RAW: %w", err)
		}
		c.taps = append(c.taps, t)
	}
	return c, nil
}

// Run captures until ctx ends, and reports every packet from before then.
func (c *Capture) Run(ctx context.Context) {
	defer c.close()
	ticker := observe.NewTicker(drainInterval)
	defer ticker.Stop()
	batch := newBatch()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			last = true
		}
		for _, t := range c.taps {
			if err := t.drain(batch, c.tracker); err != nil {
				c.sink.Problem("packets: %v", err)
			}
			c.sink.Dropped(t.newDrops())
		}
	}
}

func (c *Capture) close() {
	for _, t := range c.taps {
		unix.Close(t.fd)
	}
}
