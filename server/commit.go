package server

import (
	"errors"
	"fmt"
	"net/http"
	"sync"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/engine"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// submission is an input on its way through a campaign.
type submission struct {
	run    *openRun
	in     *input
	format edn.Format
	// turn says true when it is to lead the next batch, and false when it has been answered.
	turn chan bool

	state  *engine.Run
	update store.Update
	reply  []byte
	err    error
}

// queue gathers the inputs that come while a campaign is busy, so that they share
// one transaction. The busier the campaign, the less each input costs.
type queue struct {
	mu sync.Mutex
	// waiting starts with the batch that is being committed.
	waiting []*submission
}

// join returns the batch that the caller has to commit, or nil once another has committed its submissions.
func (q *queue) join(own []*submission) []*submission {
	q.mu.Lock()
	first := len(q.waiting) == 0
	q.waiting = append(q.waiting, own...)
	q.mu.Unlock()
	if !first && !<-own[0].turn {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting
}

// done answers a batch, and lets the next begin.
func (q *queue) done(batch []*submission) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range batch[1:] {
		s.turn <- false
	}
	if q.waiting = append([]*submission(nil), q.waiting[len(batch):]...); len(q.waiting) > 0 {
		q.waiting[0].turn <- true
	}
}

// submit applies an input, journals it, and returns the reply.
func (r *openRun) submit(in *input, format edn.Format) ([]byte, error) {
	own := r.submitAll([]*input{in}, format)[0]
	if own.err != nil && in.Kind == store.Start {
		_ = r.campaign.locked(func() error {
			r.leave()
			return nil
		})
	}
	return own.reply, own.err
}

// submitAll returns once each input has its reply or its refusal.
func (r *openRun) submitAll(inputs []*input, format edn.Format) (own []*submission) {
	for _, in := range inputs {
		own = append(own, &submission{run: r, in: in, format: format, turn: make(chan bool, 1)})
	}
	c := r.campaign
	if batch := c.queue.join(own); batch != nil {
		if err := c.locked(func() error { return c.commit(batch) }); err != nil {
			for _, s := range batch {
				s.reply, s.err = nil, err
			}
		}
		c.queue.done(batch)
	}
	return own
}

// commit gives each submission its reply or its refusal. After an error, none of them has had any effect.
func (c *campaign) commit(batch []*submission) error {
	accepted, updates := make([]*submission, 0, len(batch)), make([]store.Update, 0, len(batch))
	for _, s := range batch {
		if s.err = s.run.load(); s.err != nil {
			continue
		}
		if err := s.apply(); err != nil {
			return c.abandon(err)
		}
		if s.err == nil {
			accepted, updates = append(accepted, s), append(updates, s.update)
		}
	}
	if len(updates) == 0 {
		return nil
	}
	if err := c.server.store.Save(updates...); err != nil {
		return c.abandon(err)
	}
	for _, s := range accepted {
		s.run.noteStored(s.update)
	}
	for _, s := range accepted {
		if s.in.Kind == store.Finish {
			s.run.log().WithField("valid", s.in.verdict.Valid.Name()).Info("run finished")
			s.run.leave()
		} else {
			s.run.armed.Set(s.run.triggers(s.state))
		}
	}
	return nil
}

// apply returns an error only if the engine has taken an input that can't be answered.
func (s *submission) apply() error {
	state, reply, err := s.run.apply(s.in)
	if errors.Is(err, nemesis.ErrFinished) {
		s.err = err
		return nil
	} else if err != nil {
		s.err = badRequest(err)
		return nil
	}
	s.state, s.update = state, s.run.update(s.in, state)
	if receipt, ok := reply.(api.Receipt); ok {
		s.reply, err = printReceipt(receipt, s.format)
		return err
	}
	if s.in.Kind == store.Finish {
		reply = s.update.Document
	}
	// The reply may share memory with the engine, so it is printed before the next input.
	s.reply, err = s.format.Marshal(reply)
	return err
}

// printReceipt is format.Marshal, which takes far longer, for the commonest reply.
func printReceipt(receipt api.Receipt, format edn.Format) ([]byte, error) {
	if format == edn.EDN {
		return fmt.Appendf(nil, "{:received %d}", receipt.Received), nil
	}
	return format.Marshal(receipt)
}

// abandon drops an engine that is ahead of the store.
func (c *campaign) abandon(cause error) error {
	c.engine = nil
	return refuse(http.StatusServiceUnavailable, "nothing was changed, because the store failed: %w", cause)
}
