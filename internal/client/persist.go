package client

import (
	"context"
	"fmt"
	"time"
)

const (
	// Patience is long enough for a server to be restarted, or moved to another machine.
	Patience   = 5 * time.Minute
	retryEvery = 250 * time.Millisecond
)

// Persist sends a request that is safe to repeat, and again while it fails in a way that
// may pass, for up to Patience. The end of ctx stops only the repeats, so that a test which
// was cancelled can still say so.
func Persist[Reply any](ctx context.Context, send func(context.Context) (Reply, error)) (Reply, error) {
	for began := time.Now(); ; {
		reply, err := send(context.WithoutCancel(ctx))
		if !Retryable(err) {
			return reply, err
		}
		if time.Since(began) > Patience {
			return reply, fmt.Errorf("the server has been out of reach for %v: %w", Patience, err)
		}
		select {
		case <-ctx.Done():
			return reply, err
		case <-time.After(retryEvery):
		}
	}
}
