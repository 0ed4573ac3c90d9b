package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Sync makes what has been written safe from a power cut. It needs no
// connection and no lock of SQLite's, so no reader or writer can hold it up.
//
// Syncing the write-ahead log is enough, because SQLite syncs the database
// before it reuses or deletes the log. Nothing here may open the database or
// its -shm file: closing one would drop this process's locks on it. SQLite
// takes none on the log.
func (s *Store) Sync() error {
	// SQLite keeps the log beside the file that a link leads to.
	database, err := filepath.EvalSymlinks(s.path)
	if err != nil {
		return err
	}
	if err := syncPath(database + "-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The log may be new.
	return syncFolder(filepath.Dir(database))
}

// Backfill copies the write-ahead log into the database, as far as readers
// allow, so that no writer has to stop and do it. It may sync nothing.
func (s *Store) Backfill() error {
	const backfill, longLog, passes = "PRAGMA wal_checkpoint(PASSIVE)", logPages / 2, 3
	for range passes {
		var pages int
		if err := s.readers.QueryRow(backfill).Scan(new(int), &pages, new(int)); err != nil || pages < longLog {
			return err
		}
	}
	// The log starts again only once it is all copied, and steady writes never allow that. They wait for the last little.
	return s.hold(func(w *writer) error { return w.once(backfill) })
}

// syncAtClose is needed because SQLite syncs only when the last process closes.
func (s *Store) syncAtClose() error {
	if err := s.Sync(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// makeFolder is os.MkdirAll for a folder that a power cut must not take away.
func makeFolder(dir string, mode fs.FileMode) error {
	var parents []string
	for missing := filepath.Clean(dir); missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		if _, err := os.Stat(missing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(missing))
	}
	err := os.MkdirAll(dir, mode)
	for i := 0; err == nil && i < len(parents); i++ {
		err = syncFolder(parents[i])
	}
	return err
}

func syncFolder(dir string) error {
	err := syncPath(dir)
	// Some file systems can't sync a folder, and a parent may be writable without being readable.
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
