package server

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"qnemesis/internal/engine"
	"qnemesis/internal/store"
)

// checkpointBytes is how much journal brings a checkpoint forward.
const checkpointBytes = 64 << 20

// campaign owns one engine, for as long as it has open runs. Its other methods
// and those of its runs work inside locked.
type campaign struct {
	server *Server
	key    store.Campaign
	// members counts the open runs, under the server's lock.
	members int

	mu sync.Mutex
	// engine is nil until it is loaded, and again whenever it may be ahead of the store.
	engine       *engine.Campaign
	checkpointed time.Time
	// journalled is roughly how many bytes the journal holds since the checkpoint.
	journalled int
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
	if err != nil {
		return fmt.Errorf("loading campaign %s: %w; a test with another name, or another --data folder, starts afresh", c.key, err)
	}
	c.engine, c.checkpointed = loaded, time.Now()
	if recalled {
		c.server.log.Infof("campaign %s was left by another version of qnemesis, so its journal was read as history", c.key)
		// The next checkpoint is due at once, so that the new journal can be replayed exactly.
		c.checkpointed = time.Time{}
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

func (c *campaign) checkpointIfDue() error {
	if c.journalled < checkpointBytes && time.Since(c.checkpointed) < c.server.config.CheckpointEvery {
		return nil
	}
	return c.checkpoint()
}

func (c *campaign) checkpoint() error {
	if c.engine == nil || c.journalled == 0 {
		return nil
	}
	c.checkpointed = time.Now()
	for _, run := range c.runs() {
		if err := run.flush(); err != nil {
			return err
		}
	}
	if err := c.server.store.SaveCheckpoint(c.key, c.engine.Save); err != nil {
		return fmt.Errorf("taking a checkpoint of campaign %s: %w", c.key, err)
	}
	c.journalled = 0
	c.server.metrics.checkpoints.Inc()
	return nil
}

func (c *campaign) unload() error {
	err := c.checkpoint()
	c.engine = nil
	return err
}
