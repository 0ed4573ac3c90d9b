package packets

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"qnemesis/internal/agent/observe"
)

const (
	queueBytes = 8 << 20
	batchSize  = 128
	// maxBatches bounds one drain, so that a flooded tap does not starve the others.
	maxBatches = 64
)

type tapSpec struct {
	family, protocol int
	filter           filter
}

// tap is a socket that gets copies of packets.
type tap struct {
	tapSpec
	fd    int
	drops uint32
	// emptyAt is when the socket was last seen empty.
	emptyAt time.Duration
}

func openTap(spec tapSpec) (*tap, error) {
	kind := unix.SOCK_RAW
	if spec.family == unix.AF_PACKET {
		kind = unix.SOCK_DGRAM // without the link's header
	}
	t := &tap{tapSpec: spec, emptyAt: observe.Now()}
	var err error
	if t.fd, err = unix.Socket(spec.family, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, spec.protocol); err != nil {
		return nil, err
	}
	if err := t.configure(); err != nil {
		return nil, errors.Join(err, unix.Close(t.fd))
	}
	return t, nil
}

func (t *tap) configure() error {
	if unix.SetsockoptInt(t.fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, queueBytes) != nil {
		_ = unix.SetsockoptInt(t.fd, unix.SOL_SOCKET, unix.SO_RCVBUF, queueBytes) // as much as is allowed
	}
	program := unix.SockFprog{Len: uint16(len(t.filter)), Filter: &t.filter[0]}
	err := errors.Join(
		unix.SetsockoptSockFprog(t.fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program),
		unix.SetsockoptInt(t.fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1))
	switch {
	case err != nil:
		return err
	case t.family == unix.AF_PACKET:
		everything := binary.NativeEndian.Uint16(be.AppendUint16(nil, unix.ETH_P_ALL))
		return unix.Bind(t.fd, &unix.SockaddrLinklayer{Protocol: everything})
	case t.family == unix.AF_INET6:
		return unix.SetsockoptInt(t.fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
	}
	return nil
}

// batch is the memory that recvmmsg fills.
type batch struct {
	headers [batchSize]struct {
		unix.Msghdr
		length uint32
	}
	slots [batchSize]slot
}

type slot struct {
	vector unix.Iovec
	data   [snapBytes]byte
	source unix.RawSockaddrInet6 // or a shorter address
	// control is laid out as the kernel writes the two messages that configure asks for.
	control struct {
		stampHeader unix.Cmsghdr
		stamp       unix.Timespec
		infoHeader  unix.Cmsghdr
		info        unix.Inet6Pktinfo
	}
}

func newBatch() *batch {
	b := &batch{}
	for i := range b.slots {
		s, h := &b.slots[i], &b.headers[i]
		s.vector.Base = &s.data[0]
		s.vector.SetLen(snapBytes)
		h.Iov, h.Name, h.Control = &s.vector, (*byte)(unsafe.Pointer(&s.source)), (*byte)(unsafe.Pointer(&s.control))
		h.SetIovlen(1)
		b.rearm(i)
	}
	return b
}

// rearm restores the lengths that the kernel overwrites.
func (b *batch) rearm(i int) {
	b.headers[i].Namelen = unix.SizeofSockaddrInet6
	b.headers[i].SetControllen(int(unsafe.Sizeof(b.slots[i].control)))
}

func (t *tap) drain(b *batch, into *tracker) error {
	for range maxBatches {
		asked := observe.Now()
		n, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, uintptr(t.fd), uintptr(unsafe.Pointer(&b.headers)), batchSize, unix.MSG_TRUNC, 0, 0)
		if errno == unix.EAGAIN {
			n = 0
		} else if errno != 0 {
			return errno
		}
		// Packets are stamped by the wall clock. If that has just been set, they
		// still fall between the last drain and this one.
		wall, now := time.Now().UnixNano(), observe.Now()
		for i := range int(n) {
			age := time.Duration(wall - b.slots[i].control.stamp.Nano())
			if p, ok := t.decode(&b.slots[i], int(b.headers[i].length)); ok {
				into.add(min(max(now-age, t.emptyAt), now), &p, t.family == unix.AF_PACKET)
			}
			b.rearm(i)
		}
		if n < batchSize {
			t.emptyAt = asked
			break
		}
	}
	return nil
}

func (t *tap) decode(s *slot, length int) (packet, bool) {
	data := s.data[:min(length, snapBytes)]
	if t.family == unix.AF_INET6 {
		// A raw IPv6 socket gives no IP header.
		return decodeTransport(uint8(t.protocol), netip.AddrFrom16(s.source.Addr), netip.AddrFrom16(s.control.info.Addr), data, length)
	}
	p, ok := decodeIP(data, length)
	if t.family == unix.AF_PACKET {
		p.device = (*unix.RawSockaddrLinklayer)(unsafe.Pointer(&s.source)).Ifindex
	}
	return p, ok
}

// newDrops counts the packets that have overflowed the socket since it was last asked.
func (t *tap) newDrops() int64 {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(t.fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return 0
	}
	fresh := info[unix.SK_MEMINFO_DROPS] - t.drops
	t.drops += fresh
	return int64(fresh)
}
