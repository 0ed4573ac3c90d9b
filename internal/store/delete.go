package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
)

// ErrOpen is the error for deleting a run that has no verdict.
var ErrOpen = errors.New("only a finished run can be deleted")

// ErrJournalled is the error for deleting a run that a restart would have to replay. A checkpoint sets it free.
var ErrJournalled = errors.New("its campaign has taken no checkpoint since it finished")

// removal is a run, and where its inputs are in the journal.
type removal struct {
	id          string
	first, last int64
}

// Delete removes a finished run, and leaves what its campaign learned from it.
func (s *Store) Delete(ctx context.Context, run Run) error {
	if !run.Finished {
		return fmt.Errorf("run %s is open, and %w", run.ID, ErrOpen)
	}
	free, spared, err := s.sortOut([]Run{run})
	if err != nil {
		return err
	} else if len(spared) > 0 {
		return fmt.Errorf("run %s can't be deleted yet: %w", run.ID, ErrJournalled)
	}
	return s.remove(ctx, free)
}

// sortOut spares those of some finished runs that no checkpoint has yet. It reads the
// journal once, and without the writer, since an index by run would slow every request.
func (s *Store) sortOut(runs []Run) (free []removal, spared []string, err error) {
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
	}
	list, err := json.Marshal(ids)
	if err != nil {
		return nil, nil, err
	}
	err = s.eachRow(func(row *sql.Rows) error {
		var run removal
		var needed bool
		err := row.Scan(&run.id, &run.first, &run.last, &needed)
		if needed {
			spared = append(spared, run.id)
		} else {
			free = append(free, run)
		}
		return err
	}, `WITH inputs AS MATERIALIZED (SELECT run, min(seq) AS first, max(seq) AS last, (`+checkpointOfInput+`) AS through
			FROM journal WHERE run IN (SELECT value FROM json_each(?1)) GROUP BY run)
		SELECT value, coalesce(first, 0), coalesce(last, 0), coalesce(last, 0) > coalesce(through, 0)
		FROM json_each(?1) LEFT JOIN inputs ON run = value ORDER BY key`, string(list))
	return free, spared, err
}

// remove deletes each run whole, or not at all.
func (s *Store) remove(ctx context.Context, runs []removal) error {
	const runsAtOnce = 8
	for some := range slices.Chunk(runs, runsAtOnce) {
		err := s.takeTurn(ctx, func(w *writer) error {
			// To check its keys, SQLite would read the whole journal for each run.
			return w.with("foreign_keys", "OFF", "ON", func() error {
				return w.transact(func(w *writer) error { return s.deleteRows(w, some) })
			})
		})
		if err != nil {
			return fmt.Errorf("deleting runs: %w", err)
		}
	}
	return nil
}

func (s *Store) deleteRows(w *writer, runs []removal) error {
	for _, run := range runs {
		if err := w.exec("DELETE FROM journal WHERE seq BETWEEN ? AND ? AND run = ?", run.first, run.last, run.id); err != nil {
			return err
		}
		for _, rows := range []string{"steps WHERE run", "windows WHERE run", "traces WHERE run", "marks WHERE run", "kept WHERE run", "summaries WHERE run", "runs WHERE id"} {
			if err := w.exec("DELETE FROM "+rows+" = ?", run.id); err != nil {
				return err
			}
		}
		s.sound.hashes.Delete(documentKey{run.id, edn.EDN})
		s.sound.hashes.Delete(documentKey{run.id, edn.JSON})
	}
	return nil
}

// takeTurn is hold for one piece of a long job. It then rests for as long, or another process would never get to write.
func (s *Store) takeTurn(ctx context.Context, work func(*writer) error) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	began := time.Now()
	if err := s.hold(work); err != nil {
		return err
	}
	time.Sleep(time.Since(began))
	return nil
}
