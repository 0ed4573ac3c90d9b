package store

import (
	"context"
	"fmt"
)

// Space is what the database takes on the disk, not counting its write-ahead log.
type Space struct {
	// Free is the part of Bytes that holds nothing.
	Bytes, Free int64
	// Fixed says that it can't give any back until Rewrite, like all that the first release made.
	Fixed bool
}

// Space measures the database.
func (s *Store) Space() (space Space, err error) {
	err = s.readers.QueryRow(`SELECT page_count * page_size, freelist_count * page_size, auto_vacuum = 0
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size, pragma_auto_vacuum`).Scan(&space.Bytes, &space.Free, &space.Fixed)
	return space, err
}

// GiveBack returns the free space to the file system, a little at a time, so that a server can go on writing.
func (s *Store) GiveBack(ctx context.Context) error {
	for last := int64(-1); ; {
		space, err := s.Space()
		switch {
		case err != nil:
			return err
		// A busy server frees space all the time, and will soon use it again.
		case space.Fixed || space.Free == 0 || last >= 0 && space.Bytes >= last:
			return s.emptyLog()
		}
		last = space.Bytes
		if err := s.takeTurn(ctx, func(w *writer) error { return w.once("PRAGMA incremental_vacuum(512)") }); err != nil {
			return fmt.Errorf("giving space back: %w", err)
		}
	}
}

// Rewrite makes the database anew, without free space and no longer Fixed. Nobody can write meanwhile, so
// the caller should have the Claim. It needs room for two copies of the contents, and after an error nothing has changed.
func (s *Store) Rewrite() error {
	if err := s.hold(func(w *writer) error { return w.once("PRAGMA auto_vacuum = INCREMENTAL; VACUUM") }); err != nil {
		return fmt.Errorf("rewriting %s so that it can shrink: %w", s.path, err)
	}
	return s.emptyLog()
}

// emptyLog is what shrinks the files. If a reader is in the way, a later Backfill or Close does it.
func (s *Store) emptyLog() error {
	if err := s.Backfill(); err != nil {
		return err
	}
	return s.hold(func(w *writer) error {
		// Writers wait while it waits for readers.
		return w.with("busy_timeout", "20", busyMillis, func() error { return w.once("PRAGMA wal_checkpoint(TRUNCATE)") })
	})
}
