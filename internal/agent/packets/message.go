package packets

import (
	"fmt"

	"qnemesis/internal/agent/observe"
)

// shape is all that a message's kind tells of it. It needs no payload, so it
// works on encrypted traffic.
type shape uint8

const (
	tiny shape = iota
	small
	medium
	large
	sizeShapes
)

const (
	opening = sizeShapes + iota
	closing
	reset
)

var shapeNames = [...]string{"<64B", "<512B", "<8KB", "8KB+", "open", "close", "reset"}

func shapeOf(size uint32) shape {
	switch {
	case size < 64:
		return tiny
	case size < 512:
		return small
	case size < 8<<10:
		return medium
	}
	return large
}

// firstEphemeralPort is Linux's default. Ports from it up differ from run to run.
const firstEphemeralPort = 32768

// class is a kind of message, before it has a name.
type class struct {
	sent     bool
	protocol uint8
	port     uint16 // the service's, or 0
	reply    bool
	shape    shape
}

func classify(p *packet, sent bool, s shape) class {
	c := class{sent: sent, protocol: p.protocol, shape: s}
	if port := min(p.from.Port(), p.to.Port()); port < firstEphemeralPort {
		c.port, c.reply = port, port != p.to.Port() && s < sizeShapes
	}
	return c
}

func (c class) String() string {
	verb, service := "recv", "tcp"
	if c.sent {
		verb = "send"
	}
	if c.protocol == protocolUDP {
		service = "udp"
	}
	if c.port != 0 {
		service += fmt.Sprint("/", c.port)
	}
	if c.reply {
		service += " reply"
	}
	return verb + " " + service + " " + shapeNames[c.shape]
}

// messageID names a message by its flow and its position: for TCP the sequence
// number at which it ends, which no splitting or merging on the way can change.
func messageID(p *packet, position uint32, control shape) uint64 {
	known := make([]byte, 0, 64+udpIdentityBytes)
	known, _ = p.from.AppendBinary(known)
	known, _ = p.to.AppendBinary(known)
	known = be.AppendUint32(append(known, p.protocol, byte(control)), position)
	return observe.MessageID(append(known, p.payload...))
}
