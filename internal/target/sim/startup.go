package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"qnemesis/internal/must"
)

var startUpStages = slices.Concat(
	[]*stage{{event: serverStart, result: lockCreate}},
	chatter(0, startUpKinds/2),
	[]*stage{{takes: span{30 * time.Millisecond, 100 * time.Millisecond}, do: (*process).recoverState, result: loggedStart}},
	chatter(startUpKinds/2, startUpKinds),
	[]*stage{{do: (*process).listen, result: loggedListening}},
)

func chatter(from, to kind) (stages []*stage) {
	for k := from; k < to; k++ {
		stages = append(stages, &stage{event: firstStartUpKind + k})
	}
	return stages
}

// recoverState rebuilds the state machine and the log from the disk.
func (p *process) recoverState() {
	d := &p.node.disk
	// It is about to vouch for whatever a killed process left unsynced.
	d.sync()
	p.load(d.snapshot)
	if d.backend.Index > p.table.Index {
		p.table = d.backend
	}
	if p.makes(membersFromConfig) {
		p.members.voters = firstMembers().voters
	}
	d.repair()
	p.log = raftLog{disk: d, snapshotName: p.applied, hardAtStart: d.hard, votersAtStart: p.members.voters}
	p.log.resetTo(d.snapshot)
	p.log.entries = d.entries.after(p.applied)
	p.noteMemberChanges(p.log.entries)
	p.term = d.hard.GetTerm()
}

// repair brings the log in line with the snapshot, which a crash can leave ahead of it.
func (d *disk) repair() {
	index, term := d.snapshot.GetMetadata().GetIndex(), d.snapshot.GetMetadata().GetTerm()
	covered := d.entries.count(index)
	if covered > 0 && (d.entries[covered-1].GetIndex() != index || d.entries[covered-1].GetTerm() != term) {
		d.entries = nil
	}
	d.entries = d.entries.after(index)
	if len(d.entries) > 0 && d.entries[0].GetIndex() != index+1 {
		panic(fmt.Sprintf("the log starts at %d, but the snapshot ends at %d", d.entries[0].GetIndex(), index))
	}
	d.hard = &pb.HardState{Term: d.hard.Term, Vote: d.hard.Vote, Commit: new(max(d.hard.GetCommit(), index))}
	if d.hard.GetTerm() < term {
		d.hard.Term, d.hard.Vote = &term, nil
	}
}

func (p *process) listen() {
	p.raft = must.Get(raft.NewRawNode(&raft.Config{
		ID:                p.node.id(),
		Storage:           &p.log,
		Applied:           p.applied,
		ElectionTick:      electionTicks,
		HeartbeatTick:     1,
		MaxSizePerMsg:     math.MaxUint64,
		MaxInflightMsgs:   16,
		PreVote:           true,
		StepDownOnRemoval: true,
		Logger:            quietLogger{},
	}))
	p.stirred = true
	p.resetElectionTimer()
	p.after(span{0, tickInterval}.draw(p.cluster.rand), tickDue)
}
