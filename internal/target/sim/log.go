package sim

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"qnemesis/internal/must"
)

// raftLog is the log in a process's memory, as raft's Storage. Unlike
// raft.MemoryStorage it reads snapshots from the disk, and takes no locks.
type raftLog struct {
	disk *disk
	// The entries follow the one at baseIndex, whose term was baseTerm.
	baseIndex, baseTerm uint64
	entries             entries
	// snapshotName is the index of the latest snapshot, which names its file.
	snapshotName uint64

	hardAtStart   *pb.HardState
	votersAtStart []uint64
}

func (l *raftLog) first() uint64 { return l.baseIndex + 1 }
func (l *raftLog) last() uint64  { return l.baseIndex + uint64(len(l.entries)) }

func (l *raftLog) resetTo(s *pb.Snapshot) {
	l.baseIndex, l.baseTerm, l.entries = s.GetMetadata().GetIndex(), s.GetMetadata().GetTerm(), nil
}

func (l *raftLog) compact(through uint64) {
	if through > l.baseIndex {
		l.baseIndex, l.baseTerm, l.entries = through, must.Get(l.Term(through)), l.entries.after(through)
	}
}

func (l *raftLog) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return l.hardAtStart, pb.EnsureConfState(&pb.ConfState{Voters: l.votersAtStart}), nil
}

// Entries ignores the size limit, since the store sets none.
func (l *raftLog) Entries(lo, hi, _ uint64) ([]*pb.Entry, error) {
	if lo < l.first() {
		return nil, raft.ErrCompacted
	}
	return slices.Clip(l.entries[lo-l.first() : hi-l.first()]), nil
}

func (l *raftLog) Term(i uint64) (uint64, error) {
	switch {
	case i < l.baseIndex:
		return 0, raft.ErrCompacted
	case i == l.baseIndex:
		return l.baseTerm, nil
	case i > l.last():
		return 0, raft.ErrUnavailable
	}
	return l.entries[i-l.first()].GetTerm(), nil
}

func (l *raftLog) LastIndex() (uint64, error)  { return l.last(), nil }
func (l *raftLog) FirstIndex() (uint64, error) { return l.first(), nil }

func (l *raftLog) Snapshot() (*pb.Snapshot, error) {
	if l.disk.snapshot.GetMetadata().GetIndex() != l.snapshotName {
		return nil, fmt.Errorf("open %d.snap: no such file", l.snapshotName)
	}
	return l.disk.snapshot, nil
}

// quietLogger drops raft's log lines, and keeps its panics.
type quietLogger struct{}

func (quietLogger) Debug(...any)            {}
func (quietLogger) Debugf(string, ...any)   {}
func (quietLogger) Info(...any)             {}
func (quietLogger) Infof(string, ...any)    {}
func (quietLogger) Warning(...any)          {}
func (quietLogger) Warningf(string, ...any) {}
func (quietLogger) Error(...any)            {}
func (quietLogger) Errorf(string, ...any)   {}

func (l quietLogger) Fatal(v ...any)                 { l.Panic(v...) }
func (l quietLogger) Fatalf(format string, v ...any) { l.Panicf(format, v...) }
func (quietLogger) Panic(v ...any)                   { panic(fmt.Sprint(v...)) }
func (quietLogger) Panicf(format string, v ...any)   { panic(fmt.Sprintf(format, v...)) }
