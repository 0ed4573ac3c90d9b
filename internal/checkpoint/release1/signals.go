package release1

import (
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

type observer struct {
	Heard    bool             `cbor:"heard"`
	Sender   string           `cbor:"sender"`
	Batches  timeline.Batches `cbor:"batches"`
	Through  time.Duration    `cbor:"through"`
	Promised time.Duration    `cbor:"promised"`
	GapAt    time.Duration    `cbor:"gap-at"`
	Health   protocol.Health  `cbor:"health"`
}

type coverage struct {
	End     time.Duration `cbor:"end"`
	Summary blob          `cbor:"summary,omitempty"`
	Closed  int           `cbor:"closed"`
	Clients []struct {
		End   time.Duration     `cbor:"end"`
		Nodes []protocol.ByType `cbor:"nodes"`
	} `cbor:"clients"`
	Troubles  []span    `cbor:"troubles"`
	States    []uint64  `cbor:"states"`
	NewStates int       `cbor:"new-states"`
	Kinds     kindSet   `cbor:"kinds"`
	Cross     []kindSet `cbor:"cross"`
}

type span struct {
	From time.Duration `cbor:"from"`
	To   time.Duration `cbor:"to"`
}

type recent struct {
	Events []struct {
		Time time.Duration `cbor:"1,keyasint"`
		Send uint64        `cbor:"2,keyasint,omitempty"`
		Recv uint64        `cbor:"3,keyasint,omitempty"`
		Node int32         `cbor:"4,keyasint"`
		Kind uint16        `cbor:"5,keyasint"`
	} `cbor:"events"`
	Released   int               `cbor:"released"`
	FaultKinds kindSet           `cbor:"fault-kinds"`
	FaultNames map[uint16]string `cbor:"fault-names,omitempty"`
	Struck     map[strikeKey]int `cbor:"-"`
	Landings   map[landing]int   `cbor:"struck"`
	Ops        []opStart         `cbor:"-"`
	Traced     int               `cbor:"-"`
}

type landing struct {
	Kind  string `cbor:"kind"`
	Fault string `cbor:"fault"`
}

type feedback struct {
	Late int64         `cbor:"late"`
	Due  time.Duration `cbor:"due"`
}

func (r *run) signalsPart(kinds []kind) checkpoint.Part {
	r.Recent.Landings = map[landing]int{}
	for key, count := range r.Recent.Struck {
		if int(key.Kind) < len(kinds) {
			r.Recent.Landings[landing{kinds[key.Kind].Name, key.Fault}] = count
		}
	}
	return part("signals", struct {
		Timeline  blob       `cbor:"timeline"`
		Observers []observer `cbor:"observers"`
		Coverage  coverage   `cbor:"coverage"`
		Recent    recent     `cbor:"recent"`
		Feedback  feedback   `cbor:"feedback"`
		Events    int64      `cbor:"events"`
	}{r.Timeline, r.Observers, r.Coverage, r.Recent, r.Feedback, r.Events})
}
