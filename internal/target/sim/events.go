package sim

import pb "go.etcd.io/raft/v3/raftpb"

// kind is a kind of event: a function's entry, or a message leaving or arriving.
type kind uint16

const (
	unseen kind = iota

	// A store would log these.
	serverStart
	serverListen
	becomeFollower
	becomePreCandidate
	becomeCandidate
	becomeLeader
	leaderChanged
	proposeConfChange
	applyConfChange
	createSnapshot
	saveSnapshot
	restoreSnapshot
	compactLog
	truncateLog

	// Only probes see these.
	walSave
	walSync
	applyEntry
	saveIndex
	commitBackend
	serveRead
	serveWrite

	// Each message has two kinds from here on, its send and its receive, and noise follows them.
	firstMessageKind
)

var functionNames = [firstMessageKind]string{
	serverStart: "server.start", serverListen: "server.listen", leaderChanged: "server.leaderChanged",
	becomeFollower: "raft.becomeFollower", becomePreCandidate: "raft.becomePreCandidate",
	becomeCandidate: "raft.becomeCandidate", becomeLeader: "raft.becomeLeader",
	proposeConfChange: "server.proposeConfChange", applyConfChange: "server.applyConfChange",
	createSnapshot: "snap.create", saveSnapshot: "snap.save", restoreSnapshot: "snap.restore",
	compactLog: "wal.compact", truncateLog: "wal.truncate", walSave: "wal.save", walSync: "wal.sync",
	applyEntry: "kv.apply", saveIndex: "backend.setIndex", commitBackend: "backend.commit",
	serveRead: "server.read", serveWrite: "server.write",
}

var messageNames = [...]string{
	pb.MsgProp: "propose", pb.MsgApp: "append", pb.MsgAppResp: "appendReply", pb.MsgSnap: "snapshot",
	pb.MsgVote: "vote", pb.MsgVoteResp: "voteReply", pb.MsgPreVote: "preVote", pb.MsgPreVoteResp: "preVoteReply",
	pb.MsgHeartbeat: "heartbeat", pb.MsgHeartbeatResp: "heartbeatReply",
	pb.MsgReadIndex: "readIndex", pb.MsgReadIndexResp: "readIndexReply",
}

const firstNoiseKind = firstMessageKind + 2*kind(len(messageNames))

func sendKind(t pb.MessageType) kind    { return firstMessageKind + 2*kind(t) }
func receiveKind(t pb.MessageType) kind { return sendKind(t) + 1 }

func (k kind) logged() bool { return k < walSave || k >= firstNoiseKind }

// kindNames names every kind but noise.
func kindNames() []string {
	names := append([]string{}, functionNames[:]...)
	for _, name := range messageNames {
		names = append(names, "send."+name, "recv."+name)
	}
	return names
}
