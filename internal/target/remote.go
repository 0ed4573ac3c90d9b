package target

import (
	"context"

	"qnemesis/edn"
	"qnemesis/internal/client"
	"qnemesis/nemesis"
)

// Remote is a run on a server, as a Chooser. Its requests outlive ctx, so that
// a cancelled test can still send the end of its history.
func Remote(ctx context.Context, run *client.Run) Chooser {
	return remote{context.WithoutCancel(ctx), run}
}

type remote struct {
	ctx context.Context
	run *client.Run
}

func (r remote) AddOps(batch int64, ops []edn.Op) error { return r.run.AddOps(r.ctx, batch, ops) }

func (r remote) AddEvents(batch int64, e nemesis.Events) error {
	return r.run.AddEvents(r.ctx, batch, e)
}

func (r remote) Next(request nemesis.Request) (nemesis.Decision, error) {
	return r.run.Next(r.ctx, request)
}

func (r remote) Fire(firing nemesis.Firing) (nemesis.Strike, error) { return r.run.Fire(r.ctx, firing) }
