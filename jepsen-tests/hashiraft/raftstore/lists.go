package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/hashicorp/raft"
)

// step appends Value to the list at Key, or reads that list if there is no Value.
type step struct {
	Key   int64  `json:"key"`
	Value *int64 `json:"value"`
}

// contents is also the format of a snapshot.
type contents struct {
	// Index is that of the last transaction applied.
	Index uint64
	Lists map[int64][]int64
}

// lists is the state machine. A list only grows, so a copy of its slice never changes.
type lists struct {
	mu sync.Mutex
	contents
}

func newLists() *lists { return &lists{contents: contents{Lists: map[int64][]int64{}}} }

// outcome has what each step of a transaction read.
type outcome struct {
	Index uint64    `json:"index"`
	Reads [][]int64 `json:"reads"`
}

func (l *lists) Apply(entry *raft.Log) any {
	var steps []step
	if err := json.Unmarshal(entry.Data, &steps); err != nil {
		panic(fmt.Sprintf("entry %d is not a transaction: %v", entry.Index, err))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Index = entry.Index
	return l.play(steps)
}

// read takes steps that append nothing.
func (l *lists) read(steps []step) outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.play(steps)
}

func (l *lists) play(steps []step) outcome {
	reads := make([][]int64, len(steps))
	for i, s := range steps {
		if s.Value == nil {
			reads[i] = l.Lists[s.Key]
		} else {
			l.Lists[s.Key] = append(l.Lists[s.Key], *s.Value)
		}
	}
	return outcome{l.Index, reads}
}

func (l *lists) Snapshot() (raft.FSMSnapshot, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return contents{l.Index, maps.Clone(l.Lists)}, nil
}

func (l *lists) Restore(snapshot io.ReadCloser) error {
	var restored contents
	if err := json.NewDecoder(snapshot).Decode(&restored); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.contents = restored
	return nil
}

// Persist leaves it to the library to close the sink, or to cancel it.
func (c contents) Persist(sink raft.SnapshotSink) error { return json.NewEncoder(sink).Encode(c) }

func (contents) Release() {}
