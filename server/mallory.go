package server

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/mallory"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// MalloryConfig configures the routes for Mallory's fork of Jepsen.
type MalloryConfig struct {
	// Strategy is adaptive (the default), paper or random.
	Strategy nemesis.Strategy
	// Seed is the first test's; each later test has the next.
	Seed int64
	// Firewall lets a test drop packets that this machine forwards between its nodes.
	Firewall bool
	// TrustLoopback waives the token on these routes for requests over loopback, as the fork can't send one.
	TrustLoopback bool
}

func (s *Server) openMallory() (err error) {
	c := s.config.Mallory
	s.mallory, err = mallory.New(malloryRuns{s}, mallory.Config{Strategy: c.Strategy, Seed: c.Seed, Firewall: c.Firewall, Log: s.log})
	return err
}

func (s *Server) routeMallory(router chi.Router) {
	for _, path := range mallory.Paths() {
		router.Post(path, s.answer(http.StatusOK, func(r *http.Request, _ edn.Format) ([]byte, error) {
			return s.serveMallory(path, r)
		}))
	}
}

func (s *Server) serveMallory(path string, r *http.Request) ([]byte, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not a form: %w", err)
	}
	reply, err := s.mallory.Serve(path, form)
	switch {
	case errors.Is(err, mallory.ErrNoFirewall):
		return nil, &refusal{http.StatusConflict, err}
	case err != nil && statusOf(err) == http.StatusInternalServerError:
		return nil, badRequest(err)
	}
	return []byte(reply), err
}

// waiveToken judges a request to one of these routes that lacks the token.
func (s *Server) waiveToken(r *http.Request) error {
	if s.config.Mallory.TrustLoopback && isLoopback(r.RemoteAddr) && isLoopback(r.Host) {
		return nil
	}
	return refuse(http.StatusUnauthorized, "this server needs its token (%s), which Mallory's fork can't send: "+
		"run the test on the server's machine, and the server with --mallory-trust-loopback", api.TokenVariable)
}

// malloryRuns gives the bridge's inputs the same path as those of /v1.
type malloryRuns struct{ server *Server }

func (m malloryRuns) Start(setup nemesis.Setup) (string, error) {
	in, err := encode(store.Start, setup)
	if err != nil {
		return "", err
	}
	var started api.Started
	reply, err := m.server.startRun(in, edn.EDN)
	if err == nil {
		err = edn.EDN.Unmarshal(reply, &started)
	}
	return started.Run, err
}

func (m malloryRuns) AddOp(id string, op edn.Op) error {
	in, err := decode(store.Input{Kind: store.Ops, Batch: nemesis.Unnumbered, Body: op.Append(nil)})
	if err == nil {
		_, err = m.server.feedRun(id, in, edn.EDN, time.Now())
	}
	return err
}

func (m malloryRuns) Next(id string, request nemesis.Request) (decision nemesis.Decision, err error) {
	reply, err := feedDocument(m.server, id, store.Next, request)
	if err == nil {
		err = edn.EDN.Unmarshal(reply, &decision)
	}
	return decision, err
}

func (m malloryRuns) Finish(id string, verdict nemesis.Verdict) error {
	_, err := feedDocument(m.server, id, store.Finish, verdict)
	return err
}

func feedDocument[Document any](s *Server, id string, kind store.Kind, document Document) ([]byte, error) {
	in, err := encode(kind, document)
	if err != nil {
		return nil, err
	}
	return s.feedRun(id, in, edn.EDN, time.Now())
}
