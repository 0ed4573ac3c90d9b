// Package packets watches the TCP and UDP traffic between nodes, and reports
// messages with ids that both ends work out alike, without talking to each other.
//
// Busy connections are thinned, in such a way that the receiver reports only
// messages that the sender reported too.
package packets

import (
	"encoding/binary"
	"net/netip"
)

const (
	protocolTCP = 6
	protocolUDP = 17

	flagFIN = 0x01
	flagSYN = 0x02
	flagRST = 0x04
	flagPSH = 0x08

	// snapBytes covers the longest headers, and udpIdentityBytes of payload.
	snapBytes        = 192
	udpIdentityBytes = 96
)

// flow is one direction of a conversation.
type flow struct{ from, to netip.AddrPort }

// packet is the part of a captured packet that matters here. It is decoded by
// hand, from a truncated capture, because it is done for every packet.
type packet struct {
	flow
	protocol uint8
	size     uint32 // of the whole payload
	// device is the index of the one that it was sent through.
	device int32

	seq      uint32
	flags    uint8
	stamp    uint32 // the sender's TCP timestamp
	hasStamp bool

	ipID    uint16
	payload []byte // the start of a datagram
}

var be = binary.BigEndian

// decodeIP decodes the first bytes of an IP packet that had length bytes. The
// header's own length is no guide: it is 0 in the largest offloaded segments.
func decodeIP(data []byte, length int) (packet, bool) {
	const v4Header, v6Header = 20, 40
	switch {
	case len(data) >= v4Header && data[0]>>4 == 4:
		header := int(data[0]&0xf) * 4
		if laterFragment := be.Uint16(data[6:])&0x1fff != 0; laterFragment || header < v4Header || header > len(data) {
			return packet{}, false
		}
		from, to := netip.AddrFrom4([4]byte(data[12:])), netip.AddrFrom4([4]byte(data[16:]))
		p, ok := decodeTransport(data[9], from, to, data[header:], length-header)
		p.ipID = be.Uint16(data[4:])
		return p, ok
	case len(data) >= v6Header && data[0]>>4 == 6:
		protocol, header := skipExtensions(data, data[6], v6Header)
		from, to := netip.AddrFrom16([16]byte(data[8:])), netip.AddrFrom16([16]byte(data[24:]))
		return decodeTransport(protocol, from, to, data[header:], length-header)
	}
	return packet{}, false
}

// skipExtensions passes IPv6's extension headers. The largest offloaded segments have one, for their length.
func skipExtensions(data []byte, protocol uint8, at int) (transport uint8, offset int) {
	const hopByHop, fragment, destinationOptions, unit = 0, 44, 60, 8
	for at+unit <= len(data) {
		switch {
		case protocol == hopByHop || protocol == destinationOptions:
			protocol, at = data[at], min(at+unit*(1+int(data[at+1])), len(data))
		case protocol == fragment && be.Uint16(data[at+2:])>>3 == 0:
			protocol, at = data[at], at+unit
		default:
			return protocol, at
		}
	}
	return protocol, at
}

func decodeTransport(protocol uint8, from, to netip.Addr, data []byte, length int) (packet, bool) {
	const tcpHeader, udpHeader = 20, 8
	p := packet{protocol: protocol}
	switch {
	case protocol == protocolTCP && len(data) >= tcpHeader:
		header := int(data[12]>>4) * 4
		if header < tcpHeader || header > len(data) || header > length {
			return packet{}, false
		}
		p.seq, p.flags, p.size = be.Uint32(data[4:]), data[13], uint32(length-header)
		p.stamp, p.hasStamp = timestamp(data[tcpHeader:header])
	case protocol == protocolUDP && len(data) >= udpHeader && be.Uint16(data[4:]) >= udpHeader:
		p.size = uint32(be.Uint16(data[4:])) - udpHeader
		p.payload = data[udpHeader:min(len(data), udpHeader+udpIdentityBytes, udpHeader+int(p.size))]
	default:
		return packet{}, false
	}
	p.from, p.to = netip.AddrPortFrom(from, be.Uint16(data)), netip.AddrPortFrom(to, be.Uint16(data[2:]))
	return p, true
}

func timestamp(options []byte) (uint32, bool) {
	const end, nop, stamp, stampBytes = 0, 1, 8, 10
	for len(options) >= stampBytes && options[0] != end {
		switch options[0] {
		case stamp:
			return be.Uint32(options[2:]), true
		case nop:
			options = options[1:]
		default:
			options = options[min(max(int(options[1]), 2), len(options)):]
		}
	}
	return 0, false
}
