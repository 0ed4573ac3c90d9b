package sim

import (
	"fmt"
	"strings"

	pb "go.etcd.io/raft/v3/raftpb"
)

// kind is a kind of event, of those that the real agent would report with no settings.
type kind uint16

const (
	unseen kind = iota

	// Functions, as they are entered. The agent has dropped the hot ones, and folded the rest into these.
	serverStart
	becomeFollower
	becomePreCandidate
	becomeCandidate
	becomeLeader
	proposeConfChange
	applyConfChange
	createSnapshot
	saveSnapshot
	restoreSnapshot
	commitBackend

	// Log lines.
	loggedStart
	loggedFollower
	loggedPreCandidate
	loggedCandidate
	loggedLeader
	loggedNewLeader
	loggedMembers
	loggedSnapshotDue
	loggedSave
	loggedRestore
	loggedCompaction
	loggedConflict
	loggedListening

	// File operations, as they return.
	walWrite
	walSync
	walTruncate
	walUnlink
	snapshotCreate
	snapshotWrite
	snapshotSync
	snapshotRename
	backendWrite
	backendSync
	lockCreate
	metricsCreate
	metricsWrite
	metricsRename

	// Packets follow, then the chatter of a start-up, and then noise.
	firstPacketKind
)

var namedKinds = [firstPacketKind]string{
	serverStart: "fn:server.start", becomeFollower: "fn:raft.becomeFollower", becomePreCandidate: "fn:raft.becomePreCandidate",
	becomeCandidate: "fn:raft.becomeCandidate", becomeLeader: "fn:raft.becomeLeader",
	proposeConfChange: "fn:server.proposeConfChange", applyConfChange: "fn:server.applyConfChange",
	createSnapshot: "fn:snap.create", saveSnapshot: "fn:snap.save", restoreSnapshot: "fn:snap.restore", commitBackend: "fn:backend.commit",

	loggedStart: "log:recovered from disk", loggedFollower: "log:became follower", loggedPreCandidate: "log:became pre-candidate",
	loggedCandidate: "log:became candidate", loggedLeader: "log:became leader", loggedNewLeader: "log:leader changed",
	loggedMembers: "log:members changed", loggedSnapshotDue: "log:triggering snapshot", loggedSave: "log:saved snapshot",
	loggedRestore: "log:restored snapshot", loggedCompaction: "log:compacted log", loggedConflict: "log:found conflict",
	loggedListening: "log:listening",

	walWrite: "file:write *.wal", walSync: "file:sync *.wal", walTruncate: "file:truncate *.wal", walUnlink: "file:unlink *.wal",
	snapshotCreate: "file:create *.snap.tmp", snapshotWrite: "file:write *.snap.tmp", snapshotSync: "file:sync *.snap.tmp",
	snapshotRename: "file:rename *.snap", backendWrite: "file:write db", backendSync: "file:sync db", lockCreate: "file:create lock",
	metricsCreate: "file:create metrics.tmp", metricsWrite: "file:write metrics.tmp", metricsRename: "file:rename metrics",
}

// A packet shows only its size, and whether it is a reply.
var packetShapes = [...]string{"<64B", "reply <64B", "<512B", "<8KB", "8KB+"}

const (
	firstStartUpKind = firstPacketKind + 2*kind(len(packetShapes))
	// Of a start-up's kinds, every fourth is a function, and the rest are log lines.
	startUpKinds   = 40
	firstNoiseKind = firstStartUpKind + startUpKinds
	// backgroundKinds are functions that timers and housekeeping call, whatever the cluster does.
	backgroundKinds = 20
)

func sendKind(m *pb.Message) kind {
	const fewEntries = 4
	shape := kind(0)
	switch t := m.GetType(); {
	case t == pb.MsgSnap:
		shape = 4
	case len(m.Entries) > fewEntries:
		shape = 3
	case len(m.Entries) > 0:
		shape = 2
	case t == pb.MsgAppResp, t == pb.MsgHeartbeatResp, t == pb.MsgVoteResp, t == pb.MsgPreVoteResp:
		shape = 1
	}
	return firstPacketKind + 2*shape
}

func receiveKind(m *pb.Message) kind { return sendKind(m) + 1 }

// kindNames names every kind, with so many more of noise.
func kindNames(noisy int) []string {
	names := append([]string{}, namedKinds[:]...)
	for _, shape := range packetShapes {
		names = append(names, "net:send tcp/2380 "+shape, "net:recv tcp/2380 "+shape)
	}
	for i := range startUpKinds {
		if i%4 == 0 {
			names = append(names, fmt.Sprint("fn:boot.step", i+1))
		} else {
			names = append(names, fmt.Sprint("log:starting part ", i+1))
		}
	}
	for i := range backgroundKinds + noisy {
		names = append(names, fmt.Sprint("fn:worker.task", i+1))
	}
	return names
}

func isLogLine(name string) bool { return strings.HasPrefix(name, "log:") }

// isExact says that a probe sees the kind, and so can freeze the process there.
func isExact(name string) bool {
	return strings.HasPrefix(name, "fn:") || strings.HasPrefix(name, "file:")
}
