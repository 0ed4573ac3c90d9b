// Package client speaks the server's protocol, in EDN. No method retries: the
// caller decides, with the help of Retryable or Persist.
package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/protocol"
	"qnemesis/nemesis"
)

const (
	requestTimeout  = 30 * time.Second
	idleConnections = 64
)

// Client is safe for concurrent use.
type Client struct {
	base, token string
	http        *http.Client
}

// New returns a client of the server at address, a URL or a host:port. The token may be empty.
func New(address, token string) *Client {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	// No proxy: one from the environment would be handed the token.
	transport := &http.Transport{MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute}
	return &Client{base: strings.TrimSuffix(address, "/"), token: token, http: &http.Client{Transport: transport, Timeout: requestTimeout}}
}

// Close closes idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Transport is the client's connections, for a relay to the same server.
func (c *Client) Transport() http.RoundTripper { return c.http.Transport }

// Error is the server's refusal of a request.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("the server answered %d: %s", e.Status, e.Message) }

// Status returns the HTTP status of a refusal, and 0 for any other error.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Retryable reports whether a request that failed with err may succeed if sent again.
func Retryable(err error) bool {
	_, lost := errors.AsType[*url.Error](err)
	return lost || Status(err) >= http.StatusInternalServerError || Status(err) == http.StatusTooManyRequests
}

// Health returns nil if the server is up.
func (c *Client) Health(ctx context.Context) error {
	_, err := get[api.Health](ctx, c, "/healthz")
	return err
}

// Start starts a run.
func (c *Client) Start(ctx context.Context, setup nemesis.Setup) (*Run, error) {
	started, err := post[api.Started](ctx, c, "/v1/runs", setup)
	if err != nil {
		return nil, err
	}
	return c.Run(started.Run), nil
}

// Runs returns the document of every run, oldest first.
func (c *Client) Runs(ctx context.Context) ([]nemesis.Document, error) {
	return get[[]nemesis.Document](ctx, c, "/v1/runs")
}

// Run is one run on the server.
type Run struct {
	ID     string
	client *Client
	path   string
}

// Run returns a run that has been started already.
func (c *Client) Run(id string) *Run {
	return &Run{ID: id, client: c, path: "/v1/runs/" + url.PathEscape(id)}
}

// AddOps sends history ops. The batch may be nemesis.Unnumbered.
func (r *Run) AddOps(ctx context.Context, batch int64, ops []edn.Op) error {
	var body []byte
	for _, op := range ops {
		body = append(op.Append(body), '\n')
	}
	_, err := r.client.send(ctx, http.MethodPost, r.path+"/ops"+batchQuery(batch), body)
	return err
}

// AddEvents sends one node's events. The batch may be nemesis.Unnumbered.
func (r *Run) AddEvents(ctx context.Context, batch int64, events nemesis.Events) error {
	_, err := post[api.Receipt](ctx, r.client, r.path+"/events"+batchQuery(batch), events)
	return err
}

// AddEventsOfNodes sends several nodes' events in one request.
func (r *Run) AddEventsOfNodes(ctx context.Context, batch int64, nodes []nemesis.Events) error {
	var body []byte
	for _, events := range nodes {
		text, err := edn.EDN.Marshal(events)
		if err != nil {
			return err
		}
		body = append(append(body, text...), '\n')
	}
	_, err := r.client.send(ctx, http.MethodPost, r.path+"/events"+batchQuery(batch), body)
	return err
}

func batchQuery(batch int64) string {
	if batch == nemesis.Unnumbered {
		return ""
	}
	return fmt.Sprint("?batch=", batch)
}

// Next asks for the next fault.
func (r *Run) Next(ctx context.Context, request nemesis.Request) (nemesis.Decision, error) {
	return post[nemesis.Decision](ctx, r.client, r.path+"/next", request)
}

// Fire reports that a trigger's event happened.
func (r *Run) Fire(ctx context.Context, firing nemesis.Firing) (nemesis.Strike, error) {
	return post[nemesis.Strike](ctx, r.client, r.path+"/fired", firing)
}

// Triggers returns the armed triggers once their version differs from after,
// or after about a second. No version is 0.
func (r *Run) Triggers(ctx context.Context, after int64) (api.Armed, error) {
	return get[api.Armed](ctx, r.client, fmt.Sprint(r.path, "/triggers?after=", after))
}

// Folds returns those of the campaign's agents, but for the first few.
func (r *Run) Folds(ctx context.Context, after int64) ([]protocol.Fold, error) {
	return get[[]protocol.Fold](ctx, r.client, fmt.Sprint(r.path, "/folds?after=", after))
}

// Clock returns the run's time now. Its Status is 503 until the test has asked for a fault.
func (r *Run) Clock(ctx context.Context) (time.Duration, error) {
	clock, err := get[api.Clock](ctx, r.client, r.path+"/clock")
	return clock.Time, err
}

// Finish sends the verdict, and returns the run's document.
func (r *Run) Finish(ctx context.Context, verdict nemesis.Verdict) (nemesis.Document, error) {
	return post[nemesis.Document](ctx, r.client, r.path+"/finish", verdict)
}

// Document returns the run's document.
func (r *Run) Document(ctx context.Context) (nemesis.Document, error) {
	return get[nemesis.Document](ctx, r.client, r.path)
}

func get[Reply any](ctx context.Context, c *Client, path string) (Reply, error) {
	return decode[Reply](c.send(ctx, http.MethodGet, path, nil))
}

func post[Reply, Request any](ctx context.Context, c *Client, path string, request Request) (Reply, error) {
	body, err := edn.EDN.Marshal(request)
	if err == nil {
		body, err = c.send(ctx, http.MethodPost, path, body)
	}
	return decode[Reply](body, err)
}

func decode[Reply any](body []byte, failure error) (reply Reply, err error) {
	if failure != nil {
		return reply, failure
	}
	if err := edn.EDN.Unmarshal(body, &reply); err != nil {
		return reply, fmt.Errorf("reading the server's reply: %w", err)
	}
	return reply, nil
}

func (c *Client) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%q is not a server's address", c.base)
	}
	request.Header.Set("Content-Type", api.EDNType)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, &url.Error{Op: method, URL: c.base + path, Err: err}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	failure := api.Failure{Error: http.StatusText(response.StatusCode)}
	// What isn't our server, or stands in front of it, answers in its own way.
	_ = edn.EDN.Unmarshal(reply, &failure)
	return nil, &Error{Status: response.StatusCode, Message: failure.Error}
}
