package mallory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"qnemesis/internal/firewall"
)

const lookupTimeout = 5 * time.Second

// ErrNoFirewall is how the firewall routes refuse.
var ErrNoFirewall = errors.New("the server was started without --mallory-firewall")

// network is one test's use of the firewall.
type network struct {
	// wall is nil when it is off.
	wall      *firewall.Firewall
	nodes     []string
	addresses map[string][]netip.Addr
	cut       []firewall.Link
	// used says that something has been cut, and droppedBefore is the firewall's count until then.
	used          bool
	droppedBefore uint64
	// failed says that a call has failed since the nemesis last completed an op.
	failed bool
}

func newNetwork(wall *firewall.Firewall, nodes []string) network {
	return network{wall: wall, nodes: nodes, addresses: map[string][]netip.Addr{}}
}

func (n *network) settleOp() (failed bool) {
	failed, n.failed = n.failed, false
	return failed
}

func (t *test) drop(form url.Values) error {
	return t.notePartition(t.network.partition(t.network.cut, [][]string{{form.Get("src"), form.Get("dst")}}))
}

func (t *test) enact(form url.Values) error {
	var pairs [][]string
	if err := json.Unmarshal([]byte(form.Get("pairs")), &pairs); err != nil {
		return t.notePartition(fmt.Errorf("the field pairs is not JSON for pairs of nodes: %w", err))
	}
	if len(pairs) == 0 {
		return t.heal(form)
	}
	return t.notePartition(t.network.partition(nil, pairs))
}

func (t *test) notePartition(err error) error {
	if err != nil {
		t.network.failed = true
		t.warn("partitions didn't happen, and don't count as faults: " + err.Error())
	}
	return err
}

func (t *test) heal(url.Values) error {
	if t.network.wall == nil {
		// Nothing is cut, so the op that asked has not failed.
		return ErrNoFirewall
	}
	err := t.network.set(nil)
	if err != nil {
		t.network.failed = true
		t.warn("a partition could not be healed: " + err.Error())
	}
	return err
}

func (t *test) closeNetwork() {
	n := &t.network
	if !n.used || t.heal(nil) != nil {
		return
	}
	if dropped, err := n.wall.Dropped(); err == nil && dropped == n.droppedBefore {
		t.warn("the firewall dropped no packet, so the test's partitions may not have happened: is the server its nodes' gateway?")
	}
}

// partition cuts the kept links, and those from the first node of each pair to the second.
func (n *network) partition(kept []firewall.Link, pairs [][]string) (err error) {
	if n.wall == nil {
		return ErrNoFirewall
	}
	links := slices.Clone(kept)
	for _, pair := range pairs {
		between, err := n.links(pair)
		if err != nil {
			return err
		}
		links = append(links, between...)
	}
	if !n.used {
		if n.droppedBefore, err = n.wall.Dropped(); err != nil {
			return err
		}
		n.used = true
	}
	return n.set(links)
}

func (n *network) set(links []firewall.Link) error {
	slices.SortFunc(links, func(a, b firewall.Link) int { return cmp.Or(a.From.Compare(b.From), a.To.Compare(b.To)) })
	links = slices.Compact(links)
	if err := n.wall.Cut(links); err != nil {
		return fmt.Errorf("nftables: %w", err)
	}
	n.cut = links
	return nil
}

func (n *network) links(pair []string) (links []firewall.Link, err error) {
	if len(pair) != 2 {
		return nil, fmt.Errorf("a pair has %d nodes", len(pair))
	}
	sources, sourceErr := n.lookUp(pair[0])
	destinations, err := n.lookUp(pair[1])
	if err := cmp.Or(sourceErr, err); err != nil {
		return nil, err
	}
	for _, from := range sources {
		for _, to := range destinations {
			if from.Is4() == to.Is4() {
				links = append(links, firewall.Link{From: from, To: to})
			}
		}
	}
	if len(links) == 0 {
		return nil, fmt.Errorf("%s and %s have no addresses of one family", pair[0], pair[1])
	}
	return links, nil
}

func (n *network) lookUp(node string) ([]netip.Addr, error) {
	if !slices.Contains(n.nodes, node) {
		return nil, fmt.Errorf("%.80q is not one of the test's nodes", node)
	}
	if known := n.addresses[node]; known != nil {
		return known, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", node)
	if err != nil {
		return nil, fmt.Errorf("the server can't find the address of %s", node)
	}
	for i, address := range addresses {
		if addresses[i] = address.Unmap(); address.IsLoopback() {
			return nil, fmt.Errorf("%s is on loopback, where nothing is forwarded", node)
		}
	}
	n.addresses[node] = addresses
	return addresses, nil
}
