package packets

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// These classic BPF filters keep client traffic and bare acknowledgements in the kernel.

type filter = []unix.SockFilter

const (
	sourceOffset      = 12
	destinationOffset = 16
	// wholePacket keeps the true length known. Only snapBytes are copied.
	wholePacket = 1<<31 - 1
	// Where a filter finds what the kernel knows of a packet: SKF_AD_OFF and its fields.
	ancillaryProtocol   = 0xfffff000
	ancillaryPacketType = 0xfffff004
)

func load(size uint16, offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | size | unix.BPF_ABS, K: offset}
}

// skip jumps over some instructions, according to a test against k.
func skip(test uint16, k uint32, ifTrue, ifFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: ifTrue, Jf: ifFalse}
}

func keep(bytes uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: bytes}
}

func keepAll() filter { return filter{keep(wholePacket)} }

func sendFilter(v4 []netip.Addr, anyV6 bool) filter {
	onV6 := keep(0)
	if anyV6 {
		onV6 = keep(wholePacket)
	}
	return append(filter{
		load(unix.BPF_W, ancillaryPacketType), skip(unix.BPF_JEQ, unix.PACKET_OUTGOING, 1, 0), keep(0),
		load(unix.BPF_W, ancillaryProtocol), skip(unix.BPF_JEQ, unix.ETH_P_IPV6, 0, 1), onV6,
		skip(unix.BPF_JEQ, unix.ETH_P_IP, 1, 0), keep(0),
	}, ipv4Filter(destinationOffset, v4)...)
}

// ipv4Filter keeps the packets that have one of peers at addressOffset, but for bare acknowledgements.
func ipv4Filter(addressOffset uint32, peers []netip.Addr) filter {
	const protocolOffset, flagsOffset, longestBareAck = 9, 13, 52
	f := filter{
		load(unix.BPF_B, protocolOffset), skip(unix.BPF_JEQ, protocolTCP, 0, 6),
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_LEN}, skip(unix.BPF_JGT, longestBareAck, 4, 0),
		{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH}, // X = the IP header's length
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: flagsOffset},
		skip(unix.BPF_JSET, flagFIN|flagSYN|flagRST|flagPSH, 1, 0), keep(0),
		load(unix.BPF_W, addressOffset),
	}
	for _, peer := range peers {
		f = append(f, skip(unix.BPF_JEQ, be.Uint32(peer.AsSlice()), 0, 1), keep(wholePacket))
	}
	return append(f, keep(0))
}
