package server

import (
	"errors"
	"net/http"
	"time"

	"github.com/sirupsen/logrus"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/engine"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// documentEvery is how often the stored document of a busy run is refreshed.
const documentEvery = time.Second

// openRun is what the server knows of a run, beside the engine's state.
type openRun struct {
	id       string
	campaign *campaign
	clock    runClock
	armed    *api.ArmedSet

	// The campaign's lock guards the rest.
	left                  bool
	lastInput, documented time.Time
	findings              int
	playback
}

func (r *openRun) log() logrus.FieldLogger {
	key := r.campaign.key
	return r.campaign.server.log.WithFields(logrus.Fields{"run": r.id, "name": key.Name, "strategy": key.Strategy})
}

// submit applies an input, journals it, and returns the reply.
func (r *openRun) submit(in *input, format edn.Format) (reply []byte, err error) {
	err = r.campaign.locked(func() error {
		reply, err = r.accept(in, format)
		return err
	})
	if err != nil && in.Kind == store.Start {
		r.campaign.mu.Lock()
		defer r.campaign.mu.Unlock()
		r.leave()
	}
	return reply, err
}

func (r *openRun) accept(in *input, format edn.Format) ([]byte, error) {
	c := r.campaign
	if err := r.load(); err != nil {
		return nil, err
	}
	state, reply, err := r.apply(in)
	if errors.Is(err, nemesis.ErrFinished) {
		return nil, err
	} else if err != nil {
		return nil, badRequest(err)
	}
	// The reply may share memory with the engine, so it is printed under the lock.
	text, err := format.Marshal(reply)
	if err == nil {
		err = r.journal(in, state)
	}
	if err != nil {
		c.engine = nil
		return nil, refuse(http.StatusServiceUnavailable, "nothing was changed, because the store failed: %w", err)
	}
	if in.Kind == store.Finish {
		r.log().WithField("valid", in.verdict.Valid.Name()).Info("run finished")
		r.retire()
	} else {
		r.armed.Set(r.triggers(state))
	}
	return text, nil
}

func (r *openRun) load() error {
	if r.left {
		return nemesis.ErrFinished
	}
	return r.campaign.load()
}

func (r *openRun) journal(in *input, state *engine.Run) error {
	update := store.Update{Run: r.id, At: time.Now(), Input: &in.Input, Records: state.Drain(), Finished: in.Kind == store.Finish}
	if in.Kind == store.Start {
		update.Setup = &in.setup
	}
	if update.Finished || update.At.Sub(r.documented) >= documentEvery {
		update.Document = new(state.Document())
	}
	if err := r.save(update); err != nil {
		return err
	}
	r.lastInput = update.At
	r.campaign.noteJournalled(in.Input)
	return nil
}

// flush brings the stored document up to date.
func (r *openRun) flush() error {
	state := r.campaign.engine.Run(r.id)
	if state == nil || !r.documented.Before(r.lastInput) {
		return nil
	}
	return r.save(store.Update{Run: r.id, At: r.lastInput, Document: new(state.Document())})
}

func (r *openRun) save(update store.Update) error {
	update.Found = update.Document != nil && len(update.Document.Findings) > r.findings
	if err := r.campaign.server.store.Save(update); err != nil {
		return err
	}
	if update.Document != nil {
		r.documented, r.findings = update.At, len(update.Document.Findings)
	}
	return nil
}

// retire ends a run whose finish is in the journal. The last one out takes a checkpoint.
func (r *openRun) retire() {
	defer r.leave()
	if len(r.campaign.runs()) > 1 {
		return
	}
	if err := r.campaign.checkpoint(); err != nil {
		// The journal still has it all.
		r.log().Error(err)
	}
}

func (r *openRun) leave() {
	r.left = true
	r.armed.Set(nil)
	if last := r.campaign.server.discharge(r); last {
		r.campaign.engine = nil
	}
}

// document prints the run's document as it is now.
func (r *openRun) document(format edn.Format) (text []byte, err error) {
	err = r.campaign.locked(func() error {
		if err := r.load(); err != nil {
			return err
		}
		state := r.campaign.engine.Run(r.id)
		if state == nil {
			return nemesis.ErrFinished
		}
		text, err = format.Marshal(state.Document())
		return err
	})
	return text, err
}
