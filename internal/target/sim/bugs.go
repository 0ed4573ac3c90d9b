package sim

import "slices"

// NoBug names the correct store.
const NoBug = "none"

// Class says what it takes to bring a bug out.
type Class string

// The classes of bug.
const (
	// Easy bugs need one fault, and their windows last a second or so.
	Easy Class = "easy"
	// Sequence bugs need three or more faults in order.
	Sequence Class = "sequence"
	// Narrow bugs need a fault within milliseconds of an event.
	Narrow Class = "narrow"
	// Long bugs need a fault to stand for many seconds.
	Long Class = "long"
)

// Bug is a mistake that can be switched on in the store.
type Bug struct {
	Name  string `json:"name"`
	Class Class  `json:"class"`
	// HeldOut bugs must not be used to tune a strategy.
	HeldOut bool   `json:"held-out"`
	Summary string `json:"summary"`
	// Source is the report of the published bug that this one is modelled on.
	Source string `json:"source"`
}

// mistake is a bug as the store's code tests for it.
type mistake int

const (
	unconfirmedRead mistake = iota
	readAtStartup
	failOnLeaderChange
	ackBeforeSync
	membersFromConfig
	earlyRemoval
	rollbackFromLog
	staleSnapshotName
	indexApartFromData
	unsyncedVote
	compactBeforeSnapshot
	stateBeforeSnapshot
	cacheOutlivesSnapshot
	laggardPanic
	servesAlone
	noMistake
)

// Bugs lists the bugs. Every third is held out.
func Bugs() []Bug {
	const github = "https://github.com/"
	return []Bug{
		unconfirmedRead: {"unconfirmed-read", Easy, false,
			"a leader answers reads without confirming that it still leads", github + "deventlab/d-engine/issues/381"},
		readAtStartup: {"read-at-startup", Easy, false,
			"a restarted node answers reads from its own state until it finds a leader", github + "RedisLabs/redisraft/issues/18"},
		failOnLeaderChange: {"fail-on-leader-change", Easy, true,
			"writes in progress are reported as failed when the leader changes", github + "vesoft-inc/nebula/pull/3880"},
		ackBeforeSync: {"ack-before-sync", Easy, false,
			"entries are acknowledged at once, and synced in the background", github + "tikv/tikv/issues/994"},
		membersFromConfig: {"members-from-config", Sequence, false,
			"a snapshot is loaded without its members, so a restart brings back the first ones", github + "moby/swarmkit/pull/238"},
		earlyRemoval: {"early-removal", Sequence, true,
			"a leader drops a member when asked to, without waiting for the change to commit", github + "RedisLabs/redisraft/issues/17"},
		rollbackFromLog: {"rollback-from-log", Sequence, false,
			"undoing a membership change needs the one before it to be in the log still", github + "canonical/raft/issues/250"},
		staleSnapshotName: {"stale-snapshot-name", Sequence, false,
			"a node that installs a snapshot still takes the one it replaced for its latest", github + "hashicorp/raft/issues/248"},
		indexApartFromData: {"index-apart-from-data", Narrow, true,
			"the applied index reaches the disk before the data that it covers", github + "etcd-io/etcd/pull/13967"},
		unsyncedVote: {"unsynced-vote", Narrow, false,
			"a new term and vote are not synced until an entry follows", github + "robustmq/robustmq/pull/2039"},
		compactBeforeSnapshot: {"compact-before-snapshot", Narrow, false,
			"the log is compacted before the snapshot that replaces it is on disk", github + "RedisLabs/redisraft/issues/43"},
		stateBeforeSnapshot: {"state-before-snapshot", Narrow, true,
			"the commit index of a received snapshot is saved before the snapshot", github + "etcd-io/etcd/issues/10219"},
		cacheOutlivesSnapshot: {"cache-outlives-snapshot", Long, false,
			"a node that has served reads keeps its old data when it installs a snapshot", github + "ArcadeData/arcadedb/issues/6760"},
		laggardPanic: {"laggard-panic", Long, false,
			"a leader panics once a member has been silent for 15 s", github + "liftbridge-io/liftbridge/issues/322"},
		servesAlone: {"serves-alone", Long, true,
			"a member that has known no leader for 30 s takes the rest for dead, and answers reads", github + "akka/akka-core/issues/25632"},
	}
}

func mistakeNamed(name string) (mistake, bool) {
	if name == "" || name == NoBug {
		return noMistake, true
	}
	i := slices.IndexFunc(Bugs(), func(b Bug) bool { return b.Name == name })
	return mistake(i), i >= 0
}
