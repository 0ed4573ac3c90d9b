package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"

	"github.com/go-chi/chi/v5"

	"qnemesis/internal/api"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
)

const (
	htmlType = "text/html; charset=utf-8"
	textType = "text/plain; charset=utf-8"
)

func (s *Server) routePages(router chi.Router) {
	router.Get("/", s.page(htmlType, func(w io.Writer, _ *http.Request) error { return report.WriteLivePage(w) }))
	router.Get("/v1/overview", s.page(api.JSONType, s.overview))
	router.Get("/v1/runs/{run}/live", s.live)
	router.Get("/v1/runs/{run}/report", s.page(htmlType, s.export(report.Write)))
	router.Get("/v1/runs/{run}/shiviz", s.page(textType, s.export(report.WriteShiViz)))
}

// pageWriter writes a reply whose format is not the client's choice.
type pageWriter func(io.Writer, *http.Request) error

// page makes the whole reply first, so that a slow reader holds nothing of the store.
func (s *Server) page(mediaType string, write pageWriter) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		if err := write(&body, r); err != nil {
			s.failPage(w, r, err)
			return
		}
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Cache-Control", "no-store")
		_, _ = body.WriteTo(w)
	}
}

func (s *Server) failPage(w http.ResponseWriter, r *http.Request, err error) {
	if s.isClosing() {
		err = errClosing
	} else if errors.Is(err, report.ErrNothing) {
		err = &refusal{http.StatusNotFound, err}
	}
	s.fail(w, r, err)
}

func (s *Server) overview(w io.Writer, r *http.Request) error {
	limit, limitErr := queryLimit(r)
	before, beforeErr := api.QueryCount(r, "before", math.MaxInt64)
	if err := errors.Join(limitErr, beforeErr); err != nil {
		return badRequest(err)
	}
	runs, err := s.store.RunsBefore(before, limit)
	if err != nil {
		return err
	}
	campaigns, err := report.LiveOverview(s.store, runs)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(campaigns)
}

func (s *Server) export(write report.Writer) pageWriter {
	return func(w io.Writer, r *http.Request) error {
		s.refreshDocument(chi.URLParam(r, "run"))
		run, err := s.storedRun(r)
		if err != nil {
			return err
		}
		subject := report.Subject{Name: run.ID, Runs: []store.Run{run}}
		if finding := r.URL.Query().Get("finding"); finding != "" {
			if subject, err = report.FindingOf(s.store, run, finding); err != nil {
				return err
			}
		}
		subject.OnDamage = func(damage string) { s.log.Warn(damage) }
		return write(w, s.store, subject)
	}
}

// storedRun returns the run in the path, open or not.
func (s *Server) storedRun(r *http.Request) (store.Run, error) {
	return s.store.Run(chi.URLParam(r, "run"))
}

// refreshDocument stores what an open run has done since its document was last stored.
func (s *Server) refreshDocument(id string) {
	run := s.openRun(id)
	if run == nil {
		return
	}
	err := run.campaign.locked(func() error {
		if run.left || run.campaign.engine == nil {
			return nil
		}
		return run.campaign.flush(run)
	})
	if err != nil {
		// The older document is still worth showing.
		run.log().Debug(err)
	}
}
