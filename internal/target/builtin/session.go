package builtin

import (
	"context"
	"errors"

	"qnemesis/internal/client"
	"qnemesis/internal/engine"
	"qnemesis/internal/recipe"
	"qnemesis/internal/store"
	"qnemesis/internal/strategy/registry"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// session is a built-in target's run, wherever its engine is.
type session struct {
	id      string
	chooser target.Chooser
	finish  func(nemesis.Verdict) (nemesis.Document, error)
}

// startSession opens a run on a server or, with no connection, on an engine of its own.
func (t Test) startSession(ctx context.Context, connection *client.Client, data string) (session, error) {
	if connection == nil {
		return t.startDirect(data)
	}
	run, err := connection.Start(ctx, t.Setup)
	if err != nil {
		return session{}, err
	}
	return session{run.ID, target.Remote(ctx, run), func(verdict nemesis.Verdict) (nemesis.Document, error) {
		return client.Persist(ctx, func(ctx context.Context) (nemesis.Document, error) { return run.Finish(ctx, verdict) })
	}}, nil
}

// directRun stores a run's results without HTTP or a journal, which would take
// a simulated run twenty times as long. Nothing could resume it anyway.
type directRun struct {
	*engine.Run
	id, data string
	store    *store.Store
	requests int
}

func (t Test) startDirect(data string) (_ session, err error) {
	if t.Strategy == nil {
		if t.Strategy, err = registry.New(t.Setup.Strategy); err != nil {
			return session{}, err
		}
	}
	d := &directRun{id: store.NewRunID(), data: data}
	if d.Run, err = engine.NewCampaign(t.Setup.Strategy, t.Strategy).Start(d.id, t.Setup); err != nil {
		return session{}, err
	}
	if d.store, err = store.Open(data); err != nil {
		return session{}, err
	}
	if _, err := d.save(&t.Setup); err != nil {
		return session{}, errors.Join(err, d.store.Close())
	}
	return session{d.id, d, d.finish}, nil
}

func (d *directRun) Next(request nemesis.Request) (nemesis.Decision, error) {
	const requestsPerSave = 5000
	if d.requests++; d.requests%requestsPerSave == 0 {
		if _, err := d.save(nil); err != nil {
			return nemesis.Decision{}, err
		}
	}
	return d.Run.Next(request)
}

func (d *directRun) save(setup *nemesis.Setup) (nemesis.Document, error) {
	doc := d.Document()
	recipe.Fill(&doc, d.Setup(), d.data)
	return doc, d.store.Save(store.Update{Run: d.id, Setup: setup, Document: &doc, Records: d.Drain(), Finished: doc.Finished})
}

func (d *directRun) finish(verdict nemesis.Verdict) (nemesis.Document, error) {
	finishErr := d.Finish(verdict)
	doc, err := d.save(nil)
	return doc, errors.Join(finishErr, err, d.store.Close())
}
