package server

import (
	"errors"
	"fmt"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// keepUp expires runs, takes checkpoints, prunes and syncs, until the server closes.
func (s *Server) keepUp() {
	ticker := time.NewTicker(min(time.Second, s.config.CheckpointEvery, s.config.ExpireAfter))
	defer ticker.Stop()
	var lastComplaint string
	for {
		select {
		case <-s.closing:
			return
		case <-ticker.C:
		}
		// A full disk would otherwise say the same thing every second.
		err := s.tidy()
		if err != nil && !s.isClosing() && err.Error() != lastComplaint {
			s.log.Error(err)
		}
		lastComplaint = fmt.Sprint(err)
	}
}

func (s *Server) tidy() error {
	var errs []error
	for _, run := range s.openRuns() {
		errs = append(errs, run.campaign.locked(run.expireIfAbandoned))
	}
	for _, c := range s.activeCampaigns() {
		errs = append(errs, c.locked(c.checkpointIfDue))
	}
	if err := s.store.Prune(time.Now()); err != nil {
		errs = append(errs, fmt.Errorf("pruning the journal: %w", err))
	}
	if err := s.store.Sync(); err != nil {
		errs = append(errs, fmt.Errorf("syncing the store: %w", err))
	}
	return errors.Join(errs...)
}

func (r *openRun) expireIfAbandoned() error {
	limit := r.campaign.server.config.ExpireAfter
	if r.left || time.Since(r.lastInput) < limit {
		return nil
	}
	in, err := encode(store.Finish, nemesis.Verdict{
		Valid:    edn.Keyword("unknown"),
		Warnings: []string{fmt.Sprintf("abandoned: the test sent nothing for %v, and no verdict", limit)},
	})
	if err != nil {
		return err
	}
	r.log().Warn("run abandoned")
	if _, err := r.accept(in, edn.EDN); err != nil {
		// Try again after another period, not at every tick.
		r.lastInput = time.Now()
		return fmt.Errorf("expiring run %s: %w", r.id, err)
	}
	return nil
}
