package sim

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// disk is a node's three files. The snapshot and the backend are each replaced
// atomically; writes to the log last only once they are synced.
type disk struct {
	entries  entries
	hard     *pb.HardState
	unsynced []logWrite
	snapshot *pb.Snapshot
	backend  table
}

type logWrite struct {
	// discardLog says that a received snapshot supersedes all earlier entries.
	discardLog bool
	entries    []*pb.Entry
	hard       *pb.HardState
}

// newDisk is a bootstrapped node: an empty snapshot that holds the first members.
func newDisk() disk {
	return disk{
		snapshot: encodeSnapshot(&table{Index: 1}, 1, firstMembers()),
		hard:     &pb.HardState{Term: new(uint64(1)), Commit: new(uint64(1))},
	}
}

func (d *disk) sync() {
	for _, w := range d.unsynced {
		if w.discardLog {
			d.entries = nil
		}
		d.entries = d.entries.with(w.entries)
		if w.hard != nil {
			d.hard = w.hard
		}
	}
	d.unsynced = d.unsynced[:0]
}

// entries are consecutive entries of a log. Messages share their memory, so
// they are never overwritten in place.
type entries []*pb.Entry

// with appends newer entries, which replace any from their first index on.
func (es entries) with(newer []*pb.Entry) entries {
	if len(newer) == 0 {
		return es
	}
	if kept := es.count(newer[0].GetIndex() - 1); kept < len(es) {
		es = slices.Clip(es[:kept])
	}
	return append(es, newer...)
}

// count is how many entries are at or before an index.
func (es entries) count(through uint64) int {
	if len(es) == 0 || through < es[0].GetIndex() {
		return 0
	}
	return min(len(es), int(through-es[0].GetIndex())+1)
}

func (es entries) after(index uint64) entries { return slices.Clone(es[es.count(index):]) }
