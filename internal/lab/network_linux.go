package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	subnetBits = 24
	bridgeName = "bridge"
	hostLink   = "eth0"
)

// subnetPools are tried in order. They lie in different private ranges, as a
// VPN may well claim the whole of one.
var subnetPools = [][2]byte{{10, 213}, {172, 29}, {192, 168}, {198, 18}}

// network is a bridge in a namespace of its own, out of reach of the machine's
// firewall, with one link to the machine. When the namespace's last descriptor
// is closed, the kernel removes the bridge and both ends of every link.
type network struct {
	namespace *os.File
	subnet    netip.Prefix
	uplink    netlink.Link
	closeOnce sync.Once
}

func newNetwork() (*network, error) {
	n := &network{}
	err := onSpareThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make a network namespace: %w", err)
		}
		if n.namespace, err = os.Open("/proc/thread-self/ns/net"); err != nil {
			return err
		}
		disableIPv6("default")
		bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, Flags: net.FlagUp, TxQLen: -1}}
		if err := netlink.LinkAdd(bridge); err != nil {
			return fmt.Errorf("make a bridge (try modprobe bridge): %w", err)
		}
		return nil
	})
	if err == nil {
		err = n.connectMachine()
	}
	if err != nil {
		return nil, errors.Join(err, n.close())
	}
	return n, nil
}

// connectMachine claims a subnet. The link is named after it, and the kernel
// refuses a second link of one name, so labs that start together can't both win.
func (n *network) connectMachine() error {
	routes, err := machineRoutes()
	if err != nil {
		return err
	}
	for _, subnet := range freeSubnets(routes, byte(rand.Uint32())) {
		name := fmt.Sprintf("qnlab%x", subnet.Addr().AsSlice()[:3])
		uplink := newVeth(name, "control", netlink.NsFd(n.namespace.Fd()))
		err := netlink.LinkAdd(uplink)
		if errors.Is(err, unix.EEXIST) {
			continue
		}
		if err != nil {
			return fmt.Errorf("make a veth pair (try modprobe veth): %w", err)
		}
		n.subnet, n.uplink = subnet, uplink
		if err := raise(name, n.controlAddr()); err != nil {
			return err
		}
		return n.within(func() error { return plug("control") })
	}
	return errors.New("every subnet that the lab could use clashes with a route of this machine")
}

func machineRoutes() ([]netip.Prefix, error) {
	everyTable := &netlink.Route{Table: unix.RT_TABLE_UNSPEC}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, everyTable, netlink.RT_FILTER_TABLE)
	for tries := 0; errors.Is(err, netlink.ErrDumpInterrupted) && tries < 10; tries++ {
		routes, err = netlink.RouteListFiltered(netlink.FAMILY_V4, everyTable, netlink.RT_FILTER_TABLE)
	}
	if err != nil {
		return nil, fmt.Errorf("list the machine's routes: %w", err)
	}
	var prefixes []netip.Prefix
	for _, route := range routes {
		if prefix, err := netip.ParsePrefix(route.Dst.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
		if gateway, ok := netip.AddrFromSlice(route.Gw.To4()); ok {
			prefixes = append(prefixes, netip.PrefixFrom(gateway, 32))
		}
	}
	return prefixes, nil
}

// freeSubnets lists the subnets that overlap no route, each pool from first on.
func freeSubnets(routes []netip.Prefix, first byte) []netip.Prefix {
	var free []netip.Prefix
	for _, pool := range subnetPools {
		for i := range 256 {
			subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{pool[0], pool[1], first + byte(i), 0}), subnetBits)
			// The default route overlaps everything, as do the two halves that VPNs put in its place.
			clashes := func(route netip.Prefix) bool { return route.Bits() > 1 && route.Overlaps(subnet) }
			if !slices.ContainsFunc(routes, clashes) {
				free = append(free, subnet)
			}
		}
	}
	return free
}

func (n *network) controlAddr() netip.Addr { return n.hostAddr(254) }

func (n *network) hostAddr(number int) netip.Addr {
	addr := n.subnet.Addr().As4()
	addr[3] = byte(number)
	return netip.AddrFrom4(addr)
}

// connectHost gives the process's network namespace a link to the bridge.
func (n *network) connectHost(name string, pid int) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	return n.within(func() error {
		if err := netlink.LinkAdd(newVeth(name, hostLink, netlink.NsFd(namespace.Fd()))); err != nil {
			return fmt.Errorf("make a veth pair: %w", err)
		}
		return plug(name)
	})
}

func (n *network) within(work func() error) error {
	return onSpareThread(func() error {
		if err := unix.Setns(int(n.namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter the bridge's namespace: %w", err)
		}
		return work()
	})
}

func (n *network) close() (err error) {
	n.closeOnce.Do(func() {
		// The kernel would remove the link too, but only a moment later.
		if n.uplink != nil {
			err = netlink.LinkDel(n.uplink)
		}
		if n.namespace != nil {
			err = errors.Join(err, n.namespace.Close())
		}
	})
	return err
}

func newVeth(name, peer string, peerNamespace netlink.NsFd) *netlink.Veth {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = name
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace = peer, peerNamespace
	return veth
}

func plug(name string) error {
	link := linkNamed(name)
	if err := errors.Join(netlink.LinkSetMaster(link, linkNamed(bridgeName)), netlink.LinkSetUp(link)); err != nil {
		return fmt.Errorf("plug %s into the bridge: %w", name, err)
	}
	return nil
}

// raise gives a link its address in the lab's subnet, and brings it up.
func raise(name string, addr netip.Addr) error {
	disableIPv6(name)
	link := linkNamed(name)
	address := &netlink.Addr{IPNet: &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(subnetBits, 32)}}
	if err := errors.Join(netlink.AddrAdd(link, address), netlink.LinkSetUp(link)); err != nil {
		return fmt.Errorf("bring up %s as %s: %w", name, addr, err)
	}
	return nil
}

func linkNamed(name string) netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: name}}
}

// disableIPv6 closes a path that iptables partitions would miss. It fails
// where the kernel has no IPv6, which is as good.
func disableIPv6(link string) {
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+link+"/disable_ipv6", []byte("1"), 0)
}
