package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
)

// Pruning chooses among the finished runs. The zero value takes all that have no finding.
type Pruning struct {
	// Campaign, if set, is NAME or NAME/STRATEGY.
	Campaign string
	// Before, if set, keeps the runs that finished at that time or later.
	Before time.Time
	// Keep is how many of each campaign's latest finished runs stay.
	Keep int
	// Findings takes runs with findings too, and damaged ones, which may have had some.
	Findings bool
	DryRun   bool
}

// Pruned is what Prune did, or would do.
type Pruned struct {
	Removed []string `json:"removed"`
	// These count the runs that stay, each under its first reason.
	Open       int `json:"open"`
	Recent     int `json:"recent"`
	Findings   int `json:"with-findings"`
	Damaged    int `json:"damaged"`
	Journalled int `json:"awaiting-checkpoint"`

	BytesBefore int64 `json:"bytes-before"`
	BytesAfter  int64 `json:"bytes-after"`
	// Warning says why the space wasn't given back.
	Warning string `json:"warning,omitempty"`
}

// Is reports whether a campaign goes by a name, which is NAME or NAME/STRATEGY.
func (c Campaign) Is(name string) bool {
	return name == c.Name || name == c.Name+"/"+string(c.Strategy)
}

// Prune deletes runs and gives their space back. A server may be using the store.
func (s *Store) Prune(ctx context.Context, p Pruning) (Pruned, error) {
	before, err := s.Space()
	if err != nil {
		return Pruned{}, err
	}
	result := Pruned{Removed: []string{}, BytesBefore: before.Bytes, BytesAfter: before.Bytes}
	chosen, err := s.choose(p, &result)
	if err != nil {
		return Pruned{}, err
	}
	free, spared, err := s.sortOut(chosen)
	if err != nil {
		return Pruned{}, err
	}
	result.Journalled = len(spared)
	for _, run := range free {
		result.Removed = append(result.Removed, run.id)
	}
	if p.DryRun {
		return result, nil
	}
	if err := s.remove(ctx, free); err != nil {
		return Pruned{}, err
	}
	if err := s.shrink(ctx, before.Fixed); err != nil {
		result.Warning = fmt.Sprintf("the space is free for new runs, but the file still has it: %v", err)
	}
	after, err := s.Space()
	result.BytesAfter = after.Bytes
	return result, err
}

// choose returns runs oldest first, and counts the others in kept.
func (s *Store) choose(p Pruning, kept *Pruned) (chosen []Run, err error) {
	runs, err := s.Runs()
	if err != nil {
		return nil, err
	}
	if p.Campaign != "" {
		if runs = slices.DeleteFunc(runs, func(run Run) bool { return !run.Campaign.Is(p.Campaign) }); len(runs) == 0 {
			return nil, fmt.Errorf("the store has no run of a campaign %.80q", p.Campaign)
		}
	}
	later := map[Campaign]int{}
	for _, run := range slices.Backward(runs) {
		if !run.Finished {
			kept.Open++
			continue
		}
		if later[run.Campaign]++; later[run.Campaign] <= p.Keep || !p.Before.IsZero() && !run.Updated.Before(p.Before) {
			kept.Recent++
			continue
		}
		if p.Findings {
			chosen = append(chosen, run)
			continue
		}
		switch document, _, err := s.CheckedDocument(run.ID, edn.JSON); {
		case errors.Is(err, ErrNoRun):
		case errors.Is(err, ErrDamaged):
			kept.Damaged++
		case err != nil:
			return nil, err
		case len(document.Findings) > 0:
			kept.Findings++
		default:
			chosen = append(chosen, run)
		}
	}
	slices.Reverse(chosen)
	return chosen, nil
}

func (s *Store) shrink(ctx context.Context, fixed bool) error {
	if !fixed {
		return s.GiveBack(ctx)
	}
	if err := s.Claim(); errors.Is(err, ErrClaimed) {
		return errors.New("the first release made this store, so it has to be rewritten once: stop the server, and prune again")
	} else if err != nil {
		return err
	}
	return s.Rewrite()
}
