package sim

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

var (
	writeTime = span{100 * time.Microsecond, 300 * time.Microsecond}
	syncTime  = span{time.Millisecond, 6 * time.Millisecond}
)

var (
	roleStages = [...]*stage{
		raft.StateFollower:     {event: becomeFollower, result: loggedFollower},
		raft.StatePreCandidate: {event: becomePreCandidate, result: loggedPreCandidate},
		raft.StateCandidate:    {event: becomeCandidate, result: loggedCandidate},
		raft.StateLeader:       {event: becomeLeader, result: loggedLeader, do: (*process).forgetSilences},
	}
	leaderChangedStage = &stage{result: loggedNewLeader, do: (*process).noteLeaderChange}
	truncateStage      = &stage{event: loggedConflict, result: walTruncate, do: (*process).rollBackMembers}
	saveStage          = &stage{result: walWrite, takes: writeTime, do: (*process).save}
	saveCommitStage    = &stage{result: walWrite, do: (*process).save}
	syncStage          = &stage{result: walSync, takes: syncTime, do: func(p *process) { p.node.disk.sync() }}
	sendStage          = &stage{do: (*process).send}
	applyStage         = &stage{do: (*process).apply}
	applyMembersStage  = &stage{event: applyConfChange, result: loggedMembers, do: (*process).apply}
	advanceStage       = &stage{do: (*process).advance}
)

// planReady lays out the handling of raft's next Ready: persist, then send, then apply.
func (p *process) planReady() {
	p.ready = p.raft.Ready()
	p.planRoleChange()
	if raft.IsEmptySnap(p.ready.Snapshot) {
		p.planSave()
	} else {
		p.planInstall()
	}
	for range p.ready.Messages {
		p.plan(sendStage)
	}
	for _, entry := range p.ready.CommittedEntries {
		if entry.GetType() == pb.EntryConfChange {
			p.plan(applyMembersStage)
		} else {
			p.plan(applyStage)
		}
	}
	p.plan(advanceStage)
}

func (p *process) planRoleChange() {
	role, leader, term := p.role, p.leader, p.term
	if soft := p.ready.SoftState; soft != nil {
		role, leader = soft.RaftState, soft.Lead
	}
	if hard := p.ready.HardState; hard != nil {
		term = hard.GetTerm()
	}
	if role != p.role || term != p.term {
		p.resetElectionTimer()
		p.plan(roleStages[role])
	}
	if leader != p.leader {
		p.plan(leaderChangedStage)
	}
	p.role, p.leader, p.term = role, leader, term
}

func (p *process) planSave() {
	rd := &p.ready
	installing := !raft.IsEmptySnap(rd.Snapshot)
	if !rd.MustSync && !installing {
		if rd.HardState != nil {
			p.plan(saveCommitStage)
		}
		return
	}
	if len(rd.Entries) > 0 && !installing && rd.Entries[0].GetIndex() <= p.log.last() {
		p.plan(truncateStage)
	}
	p.plan(saveStage)
	skipSync := p.makes(ackBeforeSync) || p.makes(unsyncedVote) && len(rd.Entries) == 0
	if installing || !skipSync {
		p.plan(syncStage)
	}
}

func (p *process) save() {
	rd, d := &p.ready, &p.node.disk
	w := logWrite{entries: rd.Entries, hard: rd.HardState}
	if !raft.IsEmptySnap(rd.Snapshot) {
		w.discardLog = true
		p.log.resetTo(rd.Snapshot)
	}
	d.unsynced = append(d.unsynced, w)
	p.log.entries = p.log.entries.with(rd.Entries)
	p.noteMemberChanges(rd.Entries)
}

// send sends one message. Its event follows it, so that a freeze never leaves a send undone.
func (p *process) send() {
	m := p.ready.Messages[0]
	p.ready.Messages = p.ready.Messages[1:]
	id := p.cluster.transmit(p.node, m)
	p.cluster.observer.see(p, sendKind(m), nodeNames[m.GetTo()-1], id, 0)
}

func (p *process) apply() {
	entry := p.ready.CommittedEntries[0]
	p.ready.CommittedEntries = p.ready.CommittedEntries[1:]
	switch {
	case entry.GetType() == pb.EntryConfChange:
		p.applyMembers(entry)
	case len(entry.Data) > 0 && entry.GetIndex() > p.table.Index:
		p.applyWrite(entry.Data)
	}
	p.applied = entry.GetIndex()
	p.table.Index = max(p.table.Index, p.applied)
}

func (p *process) advance() {
	p.answerReads(p.ready.ReadStates)
	p.raft.Advance(p.ready)
}
