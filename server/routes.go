package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/engine"
	"qnemesis/internal/protocol"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

const healthPath = "/healthz"

func (s *Server) router() http.Handler {
	router := chi.NewRouter()
	router.Use(s.metrics.measure, s.guard)
	router.NotFound(s.answer(http.StatusOK, noRoute))
	router.MethodNotAllowed(s.wrongMethod(router))

	s.routeMallory(router)
	router.Get(healthPath, s.answer(http.StatusOK, health))
	router.Method(http.MethodGet, "/metrics", s.metrics.handler())
	router.Post("/v1/runs", s.answer(http.StatusCreated, s.start))
	router.Get("/v1/runs", s.answer(http.StatusOK, s.list))
	router.Get("/v1/runs/{run}", s.answer(http.StatusOK, s.show))
	router.Delete("/v1/runs/{run}", s.answer(http.StatusOK, s.delete))
	router.Post("/v1/runs/{run}/ops", s.answer(http.StatusOK, s.feed(store.Ops)))
	router.Handle(api.EventsRoute, s.answer(http.StatusOK, s.events))
	router.Post("/v1/runs/{run}/next", s.answer(http.StatusOK, s.feed(store.Next)))
	router.Handle(api.FiredRoute, s.answer(http.StatusOK, s.feed(store.Fired)))
	router.Post("/v1/runs/{run}/finish", s.answer(http.StatusOK, s.finish))
	router.Handle(api.ClockRoute, s.answer(http.StatusOK, s.clock))
	router.Handle(api.TriggersRoute, s.answer(http.StatusOK, s.triggers))
	router.Handle(api.FoldsRoute, s.answer(http.StatusOK, s.folds))
	s.routePages(router)
	return router
}

func noRoute(r *http.Request, _ edn.Format) ([]byte, error) {
	return nil, refuse(http.StatusNotFound, "no such route: %s %.200s", r.Method, r.URL.Path)
}

func (s *Server) wrongMethod(router chi.Routes) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			if router.Match(chi.NewRouteContext(), method, r.URL.Path) {
				allowed = append(allowed, method)
			}
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		s.fail(w, r, refuse(http.StatusMethodNotAllowed, "%.200s takes %v, not %.20s", r.URL.Path, allowed, r.Method))
	}
}

func health(_ *http.Request, format edn.Format) ([]byte, error) {
	return format.Marshal(api.Health{OK: true})
}

func (s *Server) start(r *http.Request, format edn.Format) ([]byte, error) {
	in, err := readInput(r, store.Start)
	if err != nil {
		return nil, err
	}
	return s.startRun(in, format)
}

func (s *Server) startRun(in *input, format edn.Format) ([]byte, error) {
	in, err := s.assignStrategy(in)
	if err != nil {
		return nil, badRequest(err)
	}
	run, err := s.admit(store.CampaignOf(in.setup))
	if err != nil {
		return nil, err
	}
	reply, err := run.submit(in, format)
	if err == nil {
		run.log().WithField("seed", in.setup.Seed).Info("run started")
	}
	return reply, err
}

// feed gives an open run one kind of input.
func (s *Server) feed(kind store.Kind) endpoint {
	return func(r *http.Request, format edn.Format) ([]byte, error) {
		arrived := time.Now()
		in, err := readInput(r, kind)
		if err != nil {
			return nil, err
		}
		return s.feedRun(chi.URLParam(r, "run"), in, format, arrived)
	}
}

// events takes the batches of one or more nodes, each as an input of its own.
func (s *Server) events(r *http.Request, format edn.Format) ([]byte, error) {
	raw, err := readRaw(r, store.Events)
	if err != nil {
		return nil, err
	}
	inputs, err := decodeEach(raw)
	if err != nil {
		return nil, badRequest(err)
	}
	run, err := s.requestedRun(r)
	if err != nil {
		return nil, err
	}
	var receipt api.Receipt
	for _, answered := range run.submitAll(inputs, format) {
		if err = cmp.Or(err, answered.err); answered.err == nil {
			s.metrics.count(answered.in)
			receipt.Received += len(answered.in.events.Events)
		}
	}
	if err != nil {
		return nil, err
	}
	return printReceipt(receipt, format)
}

func (s *Server) feedRun(id string, in *input, format edn.Format, arrived time.Time) ([]byte, error) {
	run, err := s.findOpenRun(id)
	if err != nil {
		return nil, err
	}
	reply, err := run.submit(in, format)
	if err != nil {
		return nil, err
	}
	if in.Kind == store.Next {
		run.clock.observe(in.request.Time, arrived)
	}
	if in.armsFirst {
		run.armed.AwaitArming()
	}
	s.metrics.count(in)
	return reply, nil
}

func (s *Server) finish(r *http.Request, format edn.Format) ([]byte, error) {
	reply, err := s.feed(store.Finish)(r, format)
	if errors.Is(err, nemesis.ErrFinished) {
		return s.show(r, format)
	}
	return reply, err
}

// requestedRun returns the run in the path, if it is open.
func (s *Server) requestedRun(r *http.Request) (*openRun, error) {
	return s.findOpenRun(chi.URLParam(r, "run"))
}

func (s *Server) findOpenRun(id string) (*openRun, error) {
	if run := s.openRun(id); run != nil {
		return run, nil
	}
	if _, err := s.store.DocumentText(id, edn.JSON); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s: %w", id, nemesis.ErrFinished)
}

func (s *Server) show(r *http.Request, format edn.Format) ([]byte, error) {
	return s.document(chi.URLParam(r, "run"), format)
}

// document falls back on the store when the run's campaign can't say.
func (s *Server) document(id string, format edn.Format) ([]byte, error) {
	if run := s.openRun(id); run != nil {
		if text, err := run.document(format); err == nil {
			return text, nil
		}
	}
	return s.store.CheckedText(id, format)
}

func (s *Server) clock(r *http.Request, format edn.Format) ([]byte, error) {
	run, err := s.requestedRun(r)
	if err != nil {
		return nil, err
	}
	now, known := run.clock.at(time.Now())
	if !known {
		return nil, errNoClock
	}
	return format.Marshal(api.Clock{Time: now})
}

// requestedRunAfter also returns how much of a list the caller has had already.
func (s *Server) requestedRunAfter(r *http.Request) (run *openRun, after int64, err error) {
	if after, err = api.QueryCount(r, "after", 0); err != nil {
		return nil, 0, badRequest(err)
	}
	run, err = s.requestedRun(r)
	return run, after, err
}

func (s *Server) triggers(r *http.Request, format edn.Format) ([]byte, error) {
	run, after, err := s.requestedRunAfter(r)
	if err != nil {
		return nil, err
	}
	return format.Marshal(run.armed.After(r.Context(), after, s.closing))
}

func (s *Server) folds(r *http.Request, format edn.Format) ([]byte, error) {
	run, after, err := s.requestedRunAfter(r)
	if err != nil {
		return nil, err
	}
	var folds []protocol.Fold
	err = run.inspect(func(state *engine.Run) (err error) {
		folds, err = state.Folds(after)
		return err
	})
	if err != nil {
		return nil, err
	}
	return format.Marshal(append([]protocol.Fold{}, folds...))
}
