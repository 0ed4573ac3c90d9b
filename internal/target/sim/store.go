package sim

import (
	"encoding/binary"

	"go.etcd.io/raft/v3"

	"qnemesis/edn"
	"qnemesis/internal/target"
)

// store is a process's state machine, and the clients that wait on it.
type store struct {
	table table
	// applied is the last entry that raft has handed over. After a restart the
	// table can be ahead of it.
	applied uint64
	members members
	// lastMemberChange is the last membership entry in the log, committed or not.
	lastMemberChange uint64
	// snapshotNeeded says that a member is missing from the latest snapshot.
	snapshotNeeded bool
	servedRead     bool
	waiting        [concurrency]*request
}

// table is the data, up to the entry at Index. A key's cell passes to a later
// key long after the workload has retired it, which keeps memory flat.
type table struct {
	Index uint64
	Cells [8 * target.Lanes]struct{ Key, Value uint32 }
}

func (t *table) get(key int) int {
	if cell := t.Cells[key%len(t.Cells)]; int(cell.Key) == key {
		return int(cell.Value)
	}
	return target.Missing
}

func (t *table) put(key, value int) {
	if cell := &t.Cells[key%len(t.Cells)]; int(cell.Key) <= key {
		cell.Key, cell.Value = uint32(key), uint32(value)
	}
}

// encode gives a request as an entry's data, or as the context of a read.
func (r *request) encode() []byte {
	data := append(make([]byte, 0, 18), r.thread, byte(r.F))
	for _, field := range [...]uint32{r.id, uint32(r.Key), uint32(r.Old), uint32(r.Value)} {
		data = binary.LittleEndian.AppendUint32(data, field)
	}
	return data
}

func decodeRequest(data []byte) request {
	field := func(i int) int { return int(binary.LittleEndian.Uint32(data[2+4*i:])) }
	return request{
		thread: data[0], id: uint32(field(0)),
		Request: target.Request{F: target.Func(data[1]), Key: field(1), Old: field(2), Value: field(3)},
	}
}

var (
	readStage  = &stage{do: (*process).read}
	writeStage = &stage{do: (*process).write}
	noLeader   = target.Reply{Type: edn.Fail, Error: "no leader"}
)

func (p *process) planRequest(r *request) {
	p.waiting[r.thread] = r
	if r.F == target.Read {
		p.plan(readStage)
	} else {
		p.plan(writeStage)
	}
}

func (p *process) read() {
	switch r := p.input.request; {
	case p.makes(unconfirmedRead) && p.role == raft.StateLeader, p.makes(readAtStartup) && !p.foundLeader,
		p.makes(servesAlone) && p.members.has(p.node.id()) && p.ticks-p.led > abandonedTicks:
		p.answerRead(r)
	case p.leader == raft.None:
		p.answer(r, noLeader)
	default:
		p.raft.ReadIndex(r.encode())
		p.stirred = true
	}
}

func (p *process) write() {
	if r := p.input.request; p.raft.Propose(r.encode()) != nil {
		p.answer(r, noLeader)
	}
	p.stirred = true
}

func (p *process) applyWrite(data []byte) {
	w := decodeRequest(data)
	reply := target.Reply{Type: edn.OK}
	if w.F == target.CAS && p.table.get(w.Key) != w.Old {
		reply.Type = edn.Fail
	} else {
		p.table.put(w.Key, w.Value)
	}
	if r := p.waitingFor(w); r != nil {
		p.answer(r, reply)
	}
}

// answerReads notes the reads that a quorum has confirmed, and answers those that the table has caught up with.
func (p *process) answerReads(confirmed []raft.ReadState) {
	for _, state := range confirmed {
		if r := p.waitingFor(decodeRequest(state.RequestCtx)); r != nil {
			r.readIndex = state.Index
		}
	}
	for _, r := range &p.waiting {
		if r != nil && r.readIndex != 0 && r.readIndex <= p.applied {
			p.answerRead(r)
		}
	}
}

func (p *process) noteLeaderChange() {
	p.foundLeader = true
	if !p.makes(failOnLeaderChange) {
		return
	}
	for _, r := range p.waiting {
		if r != nil {
			p.answer(r, noLeader)
		}
	}
}

func (p *process) waitingFor(decoded request) *request {
	if r := p.waiting[decoded.thread]; r != nil && r.id == decoded.id {
		return r
	}
	return nil
}

func (p *process) answerRead(r *request) {
	p.servedRead = true
	p.answer(r, target.Reply{Type: edn.OK, Value: p.table.get(r.Key)})
}

func (p *process) answer(r *request, reply target.Reply) {
	p.waiting[r.thread] = nil
	p.cluster.clients.answer(r, reply)
}
