// Raftstore keeps lists of numbers in hashicorp/raft, and serves them in Redis's protocol.
// It adds as little as it can, so that what a test finds is the library's.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	boltdb "github.com/hashicorp/raft-boltdb/v2"
	wal "github.com/hashicorp/raft-wal"
	"github.com/tidwall/redcon"
)

var (
	listen            = flag.String("listen", ":6379", "the address for clients")
	id                = flag.String("id", "", "this member's IP address and port for Raft, which is also its id")
	data              = flag.String("data", "", "the folder for the log and the snapshots")
	logStore          = flag.String("log-store", "bolt", "bolt for raft-boltdb, or wal for raft-wal")
	frequentSnapshots = flag.Bool("frequent-snapshots", false, "take a snapshot every few seconds, and keep little of the log")
)

func main() {
	flag.Parse()
	state := newLists()
	member, err := start(state)
	if err != nil {
		panic(fmt.Errorf("can't start: %w", err))
	}
	s := &server{raft: member, lists: state}
	panic(fmt.Errorf("can't serve: %w", redcon.ListenAndServe(*listen, s.handle, nil, nil)))
}

func start(state raft.FSM) (*raft.Raft, error) {
	const snapshotsKept, connections, rpcTimeout = 2, 3, 10 * time.Second // as in Consul
	config := raft.DefaultConfig()
	config.LocalID, config.LogLevel = raft.ServerID(*id), "info"
	if *frequentSnapshots {
		config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = time.Second, 50, 20
	}
	store, err := openStore()
	if err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStore(*data, snapshotsKept, os.Stderr)
	if err != nil {
		return nil, err
	}
	transport, err := raft.NewTCPTransport(*id, nil, connections, rpcTimeout, os.Stderr)
	if err != nil {
		return nil, err
	}
	return raft.NewRaft(config, state, store, store, snapshots, transport)
}

type durableStore interface {
	raft.LogStore
	raft.StableStore
}

func openStore() (durableStore, error) {
	switch *logStore {
	case "bolt":
		return boltdb.NewBoltStore(filepath.Join(*data, "raft.db"))
	case "wal":
		if *frequentSnapshots {
			return wal.Open(*data, wal.WithSegmentSize(16<<10))
		}
		return wal.Open(*data)
	}
	return nil, fmt.Errorf("no log store is named %q", *logStore)
}
