package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/protocol"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// gatewayRun is the name by which agents know a gateway's only run.
const gatewayRun = "etcd"

var errNotBegun = errors.New("the run has not begun")

// gateway shares a chooser between the driver and the agents, to which it speaks
// the server's protocol. So the chooser need not be one that hosts can reach, or
// a server at all, and the driver hears of a strike without polling.
type gateway struct {
	token string
	armed *api.ArmedSet
	began atomic.Pointer[time.Time]
	// struck has a value when there may be a strike to carry out.
	struck chan struct{}
	// hasCrashed says that the target reports a node's crash itself.
	hasCrashed func(node string) bool

	mu      sync.Mutex
	chooser target.Chooser
}

func newGateway(chooser target.Chooser, hasCrashed func(string) bool) *gateway {
	return &gateway{token: rand.Text(), armed: api.NewArmedSet(), struck: make(chan struct{}, 1), hasCrashed: hasCrashed, chooser: chooser}
}

// begin starts the run's clock.
func (g *gateway) begin() target.Clock {
	began := time.Now()
	g.began.Store(&began)
	return func() time.Duration { return time.Since(began) }
}

func (g *gateway) AddOps(batch int64, ops []edn.Op) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.chooser.AddOps(batch, ops)
}

func (g *gateway) AddEvents(batch int64, events nemesis.Events) error {
	if g.hasCrashed(events.Node) {
		events.Crashes = nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.chooser.AddEvents(batch, events)
}

func (g *gateway) Next(request nemesis.Request) (nemesis.Decision, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.chooser.Next(request)
}

func (g *gateway) Fire(firing nemesis.Firing) (nemesis.Strike, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	strike, err := g.chooser.Fire(firing)
	if strike.Decision != 0 {
		g.armed.Set(nil) // the nemesis may be too busy to ask for a while
		select {
		case g.struck <- struct{}{}:
		default:
		}
	}
	return strike, err
}

// awaitStrike waits for a strike, but no longer than limit.
func (g *gateway) awaitStrike(ctx context.Context, limit time.Duration) {
	select {
	case <-g.struck:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

func (g *gateway) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(api.EventsRoute, route(g, func(r *http.Request, events nemesis.Events) (api.Receipt, error) {
		batch, err := api.QueryCount(r, "batch", nemesis.Unnumbered)
		if err == nil {
			err = g.AddEvents(batch, events)
		}
		return api.Receipt{Received: len(events.Events)}, err
	}))
	mux.Handle(api.FiredRoute, route(g, func(_ *http.Request, firing nemesis.Firing) (nemesis.Strike, error) {
		return g.Fire(firing)
	}))
	mux.Handle(api.TriggersRoute, route(g, func(r *http.Request, _ struct{}) (api.Armed, error) {
		after, err := api.QueryCount(r, "after", 0)
		return g.armed.After(r.Context(), after, nil), err
	}))
	mux.Handle(api.FoldsRoute, route(g, func(r *http.Request, _ struct{}) ([]protocol.Fold, error) {
		after, err := api.QueryCount(r, "after", 0)
		if err != nil {
			return nil, err
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		return target.Folds(g.chooser, after)
	}))
	mux.Handle(api.ClockRoute, route(g, func(*http.Request, struct{}) (api.Clock, error) {
		if began := g.began.Load(); began != nil {
			return api.Clock{Time: time.Since(*began)}, nil
		}
		return api.Clock{}, errNotBegun
	}))
	return mux
}

// route answers a failure of the chooser as one that may pass, so that an agent keeps its events.
func route[Request, Reply any](g *gateway, serve func(*http.Request, Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !api.HasToken(r, g.token) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var request Request
		var reply Reply
		body, err := io.ReadAll(r.Body)
		if err == nil && r.Method == http.MethodPost {
			err = edn.EDN.Unmarshal(body, &request)
		}
		if err == nil {
			reply, err = serve(r, request)
		}
		if err == nil {
			body, err = edn.EDN.Marshal(reply)
		}
		if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			body, _ = edn.EDN.Marshal(api.Failure{Error: err.Error()})
		}
		_, _ = w.Write(body) // an agent that has gone will ask again
	}
}
