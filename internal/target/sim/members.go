package sim

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"qnemesis/internal/must"
)

const (
	// minMembers is the size below which the store refuses to shrink.
	minMembers = 3
	// A leader gives up on a member that is silent for laggardTicks, and a member on a cluster that is for abandonedTicks.
	laggardTicks, abandonedTicks = 60, 120
)

// members is the membership that the entry at index set; 0 is the configuration file.
// A removed node keeps running with its data, and returns under the same id.
type members struct {
	voters []uint64
	index  uint64
}

func firstMembers() members { return members{voters: []uint64{1, 2, 3, 4, 5}} }

func (m members) has(id uint64) bool { return slices.Contains(m.voters, id) }

// memberChange is the proposal to add or remove a node.
func memberChange(add bool, id uint64) *pb.Message {
	change := &pb.ConfChange{Type: pb.ConfChangeRemoveNode.Enum(), NodeId: &id}
	if add {
		change.Type = pb.ConfChangeAddNode.Enum()
	}
	entry := &pb.Entry{Type: pb.EntryConfChange.Enum(), Data: must.Get(proto.Marshal(change))}
	return &pb.Message{Type: pb.MsgProp.Enum(), Entries: []*pb.Entry{entry}}
}

func decodeChange(entry *pb.Entry) (change *pb.ConfChange, add bool) {
	change = new(pb.ConfChange)
	if err := proto.Unmarshal(entry.Data, change); err != nil {
		panic(err)
	}
	return change, change.GetType() == pb.ConfChangeAddNode
}

var proposeMembersStage = &stage{event: proposeConfChange, do: (*process).proposeMembers}

func (p *process) proposeMembers() {
	change, add := decodeChange(p.input.message.Entries[0])
	id := change.GetNodeId()
	if p.role != raft.StateLeader || add == p.members.has(id) || !add && len(p.members.voters) <= minMembers {
		return
	}
	p.stirred = true
	if p.makes(earlyRemoval) && !add && id != p.node.id() {
		p.members.voters = p.raft.ApplyConfChange(change).GetVoters()
	} else if p.lastMemberChange > p.members.index {
		return // one change at a time
	}
	_ = p.raft.Step(p.input.message) // nobody waits for the outcome
}

func (p *process) applyMembers(entry *pb.Entry) {
	change, add := decodeChange(entry)
	p.heard[change.GetNodeId()-1] = p.ticks
	p.members = members{voters: p.raft.ApplyConfChange(change).GetVoters(), index: entry.GetIndex()}
	// A node refuses a snapshot that doesn't list it.
	p.snapshotNeeded = p.snapshotNeeded || add
	if p.members.index > p.cluster.members.index {
		p.cluster.members = p.members
	}
}

func (s *store) noteMemberChanges(appended []*pb.Entry) {
	for _, entry := range appended {
		if entry.GetType() == pb.EntryConfChange {
			s.lastMemberChange = entry.GetIndex()
		}
	}
}

// rollBackMembers forgets a membership change that a new leader's entries overwrite.
func (p *process) rollBackMembers() {
	if p.lastMemberChange < p.ready.Entries[0].GetIndex() {
		return
	}
	if p.makes(rollbackFromLog) && p.members.index != 0 && p.members.index < p.log.first() {
		panic(fmt.Sprintf("membership rollback: entry %d is not in the log", p.members.index))
	}
	p.lastMemberChange = p.members.index
}

func (p *process) forgetSilences() {
	for n := range p.heard {
		p.heard[n] = p.ticks
	}
}

func (p *process) watchForLaggards() {
	if !p.makes(laggardPanic) {
		return
	}
	for _, id := range p.members.voters {
		if id != p.node.id() && p.ticks-p.heard[id-1] > laggardTicks {
			panic("runtime error: a lagging member has no record to remove")
		}
	}
}
