package server

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"qnemesis/internal/engine"
	"qnemesis/internal/store"
)

const (
	// checkpointBytes is how much journal brings a checkpoint forward.
	checkpointBytes = 64 << 20
	// Saving and loading take longer as a campaign learns. So that runs cost no more for that, a campaign
	// that is not small waits for a share of its size in journal, and lingers in memory between runs.
	smallBytes   = 512 << 10
	journalShare = 2
	linger       = 2 * time.Minute
	// Every run waits while a checkpoint is taken, and many open runs make that slow. After a
	// slow one, the next is put off for restFactor times as long, up to mostPeriods of CheckpointEvery.
	slowCheckpoint = 50 * time.Millisecond
	restFactor     = 200
	mostPeriods    = 10
)

// campaign owns one engine, for as long as it has open runs, and while it lingers. Its
// other methods and those of its runs work inside locked.
type campaign struct {
	server *Server
	key    store.Campaign
	// members counts the open runs, and whoever else has joined. It grows only under the server's lock.
	members atomic.Int32
	queue   queue

	mu sync.Mutex
	// engine is nil until it is loaded, and again whenever it may be ahead of the store.
	engine                 *engine.Campaign
	checkpointed, lastLeft time.Time
	// journalled is roughly how many bytes the journal holds since the checkpoint.
	journalled int
	// saved is the checkpoint's size in bytes.
	saved int
	rest  time.Duration
}

func (c *campaign) locked(work func() error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			c.engine = nil
			c.server.log.Errorf("panic: %v\n%s", cause, debug.Stack())
			err = fmt.Errorf("campaign %s hit a bug in qnemesis, and the request changed nothing: %v", c.key, cause)
		}
	}()
	return work()
}

func (c *campaign) noteJournalled(in store.Input) { c.journalled += 1 + len(in.Body) }

// load builds the engine from the checkpoint and the journal, if it isn't in memory.
func (c *campaign) load() error {
	if c.server.isClosing() {
		return errClosing
	}
	if c.engine != nil {
		return nil
	}
	loaded, err := c.restore(c.replayExactly)
	recalled := errors.Is(err, errAnswersDiffer)
	if recalled {
		loaded, err = c.restore(c.replayAsHistory)
	}
	if err == nil {
		c.saved, err = c.server.store.CheckpointBytes(c.key)
	}
	if err != nil {
		return fmt.Errorf("loading campaign %s: %w; a test with another name, or another --data folder, starts afresh", c.key, err)
	}
	c.engine, c.checkpointed = loaded, time.Now()
	if recalled {
		c.server.log.Infof("campaign %s was left by another version of qnemesis, so its journal was read as history", c.key)
		// The next checkpoint is due at once, so that the new journal can be replayed exactly.
		c.checkpointed, c.saved = time.Time{}, 0
	}
	for _, run := range c.runs() {
		if state := loaded.Run(run.id); state != nil {
			run.armed.Set(state.Triggers())
			run.findings = len(state.Document().Findings)
		}
	}
	return nil
}

func (c *campaign) runs() []*openRun {
	return slices.DeleteFunc(c.server.openRuns(), func(run *openRun) bool { return run.campaign != c })
}

// tidy takes a checkpoint if one is due, and lets the campaign go when it has lingered.
func (c *campaign) tidy() error {
	if c.members.Load() == 0 && time.Since(c.lastLeft) >= linger {
		// After an error, the journal still has it all.
		defer c.release()
		return c.checkpoint()
	}
	since := time.Since(c.checkpointed)
	if due := c.journalled >= checkpointBytes || c.worthSaving() && since >= c.server.config.CheckpointEvery; due && since >= c.rest {
		return c.checkpoint()
	}
	return nil
}

func (c *campaign) worthSaving() bool { return c.saved <= max(smallBytes, journalShare*c.journalled) }

func (c *campaign) checkpoint() error {
	if c.engine == nil || c.journalled == 0 {
		return nil
	}
	c.checkpointed = time.Now()
	err := c.flush(c.runs()...)
	if err == nil {
		err = c.server.store.SaveCheckpoint(c.key, c.engine.Save)
	}
	if err == nil {
		c.journalled, c.rest = 0, 0
		if took := time.Since(c.checkpointed); took > slowCheckpoint {
			c.rest = min(restFactor*took, mostPeriods*c.server.config.CheckpointEvery)
		}
		c.server.metrics.checkpoints.Inc()
		c.saved, err = c.server.store.CheckpointBytes(c.key)
	}
	if err != nil {
		return fmt.Errorf("taking a checkpoint of campaign %s: %w", c.key, err)
	}
	return nil
}

// leave undoes join. The last one out takes a checkpoint, if it is worth it.
func (c *campaign) leave() {
	if c.lastLeft = time.Now(); c.members.Add(-1) > 0 {
		return
	}
	if c.worthSaving() {
		if err := c.checkpoint(); err != nil {
			// The journal still has it all.
			c.server.log.Error(err)
		}
	}
	if c.engine == nil || c.saved <= smallBytes && c.journalled == 0 {
		c.release()
	}
}

func (c *campaign) release() {
	if c.server.dismiss(c) {
		c.engine = nil
	}
}

func (c *campaign) unload() error {
	err := c.checkpoint()
	c.engine = nil
	return err
}

// checkpointNow takes a checkpoint of a campaign, whether or not it has open runs.
func (s *Server) checkpointNow(key store.Campaign) error {
	s.mu.Lock()
	c := s.join(key)
	s.mu.Unlock()
	return c.locked(func() error {
		defer c.leave()
		if err := c.load(); err != nil {
			return err
		}
		return c.checkpoint()
	})
}
