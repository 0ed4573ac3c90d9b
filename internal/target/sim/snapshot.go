package sim

import (
	"encoding/binary"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"qnemesis/internal/must"
)

const (
	// A node takes a snapshot every snapshotEntries, and keeps catchUpEntries
	// before it in memory for followers that are a little behind.
	snapshotEntries = 60
	catchUpEntries  = 20
	// The backend is committed every backendTicks, and a file of metrics is replaced every metricsTicks.
	backendTicks, metricsTicks = 16, 40
	// writebackTicks is how long the kernel leaves a write unsynced.
	writebackTicks = 4
)

var snapshotTime = span{15 * time.Millisecond, 40 * time.Millisecond}

// snapshotData is a snapshot's payload.
type snapshotData struct {
	Table        table
	MembersIndex uint64
}

func encodeSnapshot(t *table, term uint64, m members) *pb.Snapshot {
	return pb.EnsureSnapshot(&pb.Snapshot{
		Data:     must.Get(binary.Append(nil, binary.LittleEndian, snapshotData{*t, m.index})),
		Metadata: &pb.SnapshotMetadata{Index: new(t.Index), Term: &term, ConfState: &pb.ConfState{Voters: m.voters}},
	})
}

// load replaces the state machine with a snapshot's.
func (s *store) load(snapshot *pb.Snapshot) {
	var data snapshotData
	must.Get(binary.Decode(snapshot.Data, binary.LittleEndian, &data))
	s.table, s.applied = data.Table, data.Table.Index
	s.members = members{voters: snapshot.GetMetadata().GetConfState().GetVoters(), index: data.MembersIndex}
}

// savingSnapshot writes one beside the old, and then renames it.
func savingSnapshot(rename func(*process)) []*stage {
	return []*stage{
		{event: saveSnapshot, takes: writeTime, result: snapshotCreate},
		{takes: snapshotTime, result: snapshotWrite},
		{takes: syncTime, result: snapshotSync},
		{takes: writeTime, do: rename, result: snapshotRename},
		{result: loggedSave},
	}
}

var (
	createSnapshotStage = &stage{event: createSnapshot, result: loggedSnapshotDue}
	saveOwnStages       = savingSnapshot((*process).saveOwnSnapshot)
	saveReceivedStages  = savingSnapshot((*process).saveReceivedSnapshot)
	compactStages       = []*stage{{takes: syncTime, do: (*process).compact, result: walUnlink}, {result: loggedCompaction}}
	restoreStage        = &stage{event: restoreSnapshot, takes: snapshotTime, do: (*process).restore, result: loggedRestore}
	backendStages       = []*stage{
		{event: commitBackend},
		syncStage,
		{takes: writeTime, do: (*process).setBackendIndex, result: backendWrite},
		{takes: syncTime, do: func(p *process) { p.node.disk.backend = p.table }, result: backendSync},
	}
	// No bug is here, but a strategy can't know that.
	metricsStages = []*stage{{result: metricsCreate}, {result: metricsWrite}, {result: metricsRename}}
)

func (p *process) snapshotDue() bool {
	latest := p.node.disk.snapshot.GetMetadata().GetIndex()
	return (p.snapshotNeeded || p.applied >= latest+snapshotEntries) && p.applied == p.table.Index
}

func (p *process) planSnapshot() {
	p.snapshotNeeded = false
	first, second := saveOwnStages, compactStages
	if p.makes(compactBeforeSnapshot) {
		first, second = second, first
	}
	p.plan(createSnapshotStage, syncStage)
	p.plan(first...)
	p.plan(second...)
}

func (p *process) saveOwnSnapshot() {
	p.node.disk.snapshot = encodeSnapshot(&p.table, must.Get(p.log.Term(p.applied)), p.members)
	p.log.snapshotName = p.applied
}

func (p *process) compact() {
	d := &p.node.disk
	d.entries = d.entries.after(p.applied)
	p.log.compact(p.applied - min(p.applied, catchUpEntries))
}

// planInstall lays out the saving of a Ready that brings a leader's snapshot.
func (p *process) planInstall() {
	if p.makes(stateBeforeSnapshot) {
		p.planSave()
		p.plan(saveReceivedStages...)
	} else {
		p.plan(saveReceivedStages...)
		p.planSave()
	}
	p.plan(restoreStage)
}

func (p *process) saveReceivedSnapshot() {
	p.node.disk.snapshot = p.ready.Snapshot
	if !p.makes(staleSnapshotName) {
		p.log.snapshotName = p.ready.Snapshot.GetMetadata().GetIndex()
	}
}

func (p *process) restore() {
	cached := p.table.Cells
	if p.load(p.ready.Snapshot); p.makes(cacheOutlivesSnapshot) && p.servedRead {
		p.table.Cells = cached
	}
	p.lastMemberChange = p.members.index
	p.noteMemberChanges(p.log.entries)
}

// planUpkeep lays out the disk work that is due at a tick. The log is synced
// first, so that the backend is never ahead of the commit index on disk.
func (p *process) planUpkeep() {
	if p.ticks%writebackTicks == 0 {
		p.node.disk.sync()
	}
	if p.ticks%backendTicks == 0 && p.table.Index > p.node.disk.backend.Index {
		p.plan(backendStages...)
	}
	if p.ticks%metricsTicks == 0 {
		p.plan(metricsStages...)
	}
}

// setBackendIndex should only put the index in the transaction that commits next.
func (p *process) setBackendIndex() {
	if p.makes(indexApartFromData) {
		p.node.disk.backend.Index = p.table.Index
	}
}
