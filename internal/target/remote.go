package target

import (
	"context"

	"qnemesis/edn"
	"qnemesis/internal/client"
	"qnemesis/internal/protocol"
	"qnemesis/nemesis"
)

// Remote is a run on a server, as a Chooser. It waits out a restart of the server. Its
// requests outlive ctx, so that a cancelled test can still send the end of its history.
func Remote(ctx context.Context, run *client.Run) Chooser { return remote{ctx, run} }

type remote struct {
	ctx context.Context
	run *client.Run
}

func (r remote) AddOps(batch int64, ops []edn.Op) error {
	return r.deliver(func(ctx context.Context) error { return r.run.AddOps(ctx, batch, ops) })
}

func (r remote) AddEvents(batch int64, e nemesis.Events) error {
	return r.deliver(func(ctx context.Context) error { return r.run.AddEvents(ctx, batch, e) })
}

func (r remote) AddEventsOfNodes(batch int64, nodes []nemesis.Events) error {
	return r.deliver(func(ctx context.Context) error { return r.run.AddEventsOfNodes(ctx, batch, nodes) })
}

func (r remote) Folds(after int64) ([]protocol.Fold, error) { return r.run.Folds(r.ctx, after) }

func (r remote) deliver(send func(context.Context) error) error {
	_, err := client.Persist(r.ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, send(ctx) })
	return err
}

func (r remote) Next(request nemesis.Request) (nemesis.Decision, error) {
	return client.Persist(r.ctx, func(ctx context.Context) (nemesis.Decision, error) { return r.run.Next(ctx, request) })
}

func (r remote) Fire(firing nemesis.Firing) (nemesis.Strike, error) {
	return client.Persist(r.ctx, func(ctx context.Context) (nemesis.Strike, error) { return r.run.Fire(ctx, firing) })
}
