package server

import (
	"errors"
	"fmt"
	"net/http"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/store"
)

// quickRewriteBytes is the most that a server rewrites as it starts, since tests are waiting.
const quickRewriteBytes = 256 << 20

func queryLimit(r *http.Request) (int64, error) {
	limit, err := api.QueryCount(r, "limit", store.NoLimit)
	if err == nil && limit == 0 {
		err = errors.New("limit=0 is too few: leave it out for every run")
	}
	return limit, err
}

func (s *Server) list(r *http.Request, format edn.Format) ([]byte, error) {
	limit, err := queryLimit(r)
	if err != nil {
		return nil, badRequest(err)
	}
	var after store.Run
	if id := r.URL.Query().Get("after"); id != "" {
		if after, err = s.store.Run(id); err != nil {
			return nil, fmt.Errorf("after must name a run that is still stored: %w", err)
		}
	}
	list := []byte{'['}
	// A short page means the last, so a run that is deleted meanwhile has to be made up for.
	for wanted := limit; wanted != 0; {
		runs, err := s.store.RunsAfter(after.Position, wanted)
		if err != nil {
			return nil, err
		}
		wanted = 0
		for _, after = range runs {
			if list, err = s.appendDocument(list, after, format); errors.Is(err, store.ErrNoRun) {
				wanted++
			} else if err != nil {
				return nil, err
			}
		}
	}
	return append(list, ']'), nil
}

func (s *Server) appendDocument(list []byte, run store.Run, format edn.Format) ([]byte, error) {
	text, err := s.document(run.ID, format)
	if errors.Is(err, store.ErrDamaged) {
		text, err = format.Marshal(run.StandIn(err))
	}
	if err != nil {
		return list, err
	}
	if len(list) > 1 {
		// EDN reads a comma as space.
		list = append(list, ",\n "...)
	}
	return append(list, text...), nil
}

func (s *Server) delete(r *http.Request, format edn.Format) ([]byte, error) {
	run, err := s.storedRun(r)
	if err != nil {
		return nil, err
	}
	if err = s.store.Delete(r.Context(), run); errors.Is(err, store.ErrJournalled) {
		if err = s.checkpointNow(run.Campaign); err == nil {
			err = s.store.Delete(r.Context(), run)
		}
	}
	if err != nil {
		return nil, err
	}
	s.log.WithField("run", run.ID).Info("run deleted")
	if err := s.store.GiveBack(r.Context()); err != nil {
		s.log.Warn(err)
	}
	return format.Marshal(api.Deleted{Run: run.ID})
}

// letShrink rewrites a store that the first release made, if that is quick.
func (s *Server) letShrink() error {
	switch space, err := s.store.Space(); {
	case err != nil || !space.Fixed:
		return err
	case space.Bytes-space.Free > quickRewriteBytes:
		return errors.New("the first release made this store, so it reuses the space of deleted runs, but doesn't shrink until qnemesis prune has run with the server stopped")
	}
	return s.store.Rewrite()
}
