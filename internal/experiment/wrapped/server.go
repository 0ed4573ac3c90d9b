package wrapped

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"qnemesis/edn"
	"qnemesis/internal/client"
	"qnemesis/nemesis"
)

// Server is where commands' runs go.
type Server struct {
	URL    string
	Client *client.Client
	// Handler answers the commands. It relays to URL, unless the server itself is put in its place.
	Handler http.Handler
}

// Connect returns the server at an address, a URL or a host:port. It sends nothing yet.
func Connect(address, token string) (*Server, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	target, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a server's address", address)
	}
	server := &Server{URL: target.String(), Client: client.New(target.String(), token)}
	// The relay adds no token, so it gives other users of the machine nothing.
	server.Handler = &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:    server.Client.Transport(),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	return server, nil
}

// Await returns once the server answers, and takes the token.
func (s *Server) Await(ctx context.Context) error {
	// A health check needs no token, so ask for a run that can't exist.
	_, err := client.Persist(ctx, s.Client.Run("none").Document)
	if err == nil || client.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// Abandoned is the verdict on a run whose test is gone.
func Abandoned(why string) nemesis.Verdict {
	return nemesis.Verdict{Valid: edn.Keyword("unknown"), Warnings: []string{why}}
}

// Finish closes a run, and waits out a restart of the server. A verdict that came earlier stands.
func (s *Server) Finish(ctx context.Context, run string, verdict nemesis.Verdict) (nemesis.Document, error) {
	return client.Persist(ctx, func(ctx context.Context) (nemesis.Document, error) { return s.Client.Run(run).Finish(ctx, verdict) })
}
