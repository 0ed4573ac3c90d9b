package agent

import (
	"context"
	"time"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/client"
	"qnemesis/internal/protocol"
)

const foldsInterval = time.Second

// foldReader reads what the campaign's agents have decided about chosen functions.
type foldReader struct {
	run  *client.Run
	read int64
}

// next returns none if the server doesn't answer. The agent then decides for itself meanwhile.
func (r *foldReader) next(ctx context.Context) []protocol.Fold {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	folds, _ := r.run.Folds(ctx, r.read)
	r.read += int64(len(folds))
	return folds
}

// sharing is how an agent's probes learn from the campaign's others, and tell them.
type sharing struct {
	known *foldReader
	tell  func([]protocol.Fold)
}

// foldFollower is a source that gives no events, and keeps the probes up to date.
type foldFollower struct {
	*foldReader
	learn func([]protocol.Fold)
}

func (f foldFollower) Run(ctx context.Context) {
	for sleep(ctx, observe.UntilTick(foldsInterval)) {
		f.learn(f.next(ctx))
	}
}
