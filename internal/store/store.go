// Package store keeps runs, and what campaigns have learned, in SQLite.
//
// Documents and records are stored as text, so reading them needs no
// engine. The journal and checkpoints let a server rebuild its campaigns. A
// write that has returned survives the death of the process. A Store is safe
// for concurrent use, and several processes may open the same one.
package store

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	_ "modernc.org/sqlite"
)

// DefaultDir is where commands store when they aren't told.
const DefaultDir = "qnemesis-data"

const (
	databaseFile = "qnemesis.db"
	lockFile     = "server.lock"
	maxReaders   = 4
	// The write-ahead log may grow to logPages before a writer has to copy it into the database.
	logPages, pageBytes = 65536, 4096
	// busyMillis is how long a write waits for another process's.
	busyMillis = "10000"
)

var (
	//go:embed schema.sql
	firstSchema string
	//go:embed schema2.sql
	toSchema2 string
	//go:embed schema3.sql
	toSchema3 string

	// migrations[v] turns the schema's version v into v+1.
	migrations    = []string{firstSchema, toSchema2, toSchema3}
	schemaVersion = len(migrations)
)

// Store is an open data folder.
type Store struct {
	dir string
	// path is the database's, and absolute.
	path             string
	writing, readers *sql.DB
	writer           writer
	claim            *os.File
	sound            soundDocuments
}

// Open opens the store in dir, and makes it if there is none.
func Open(dir string) (*Store, error) {
	// Raw ops can hold credentials.
	if err := makeFolder(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	s := &Store{dir: dir}
	if err := s.connect(); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("opening %s: %w", filepath.Join(dir, databaseFile), err)
	}
	return s, nil
}

// OpenExisting is Open for readers: a folder without a store is an error.
func OpenExisting(dir string) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); err != nil {
		return nil, fmt.Errorf("no store in %s: %w", dir, err)
	}
	return Open(dir)
}

func (s *Store) connect() error {
	path, err := filepath.Abs(filepath.Join(s.dir, databaseFile))
	if err != nil {
		return err
	}
	s.path = path
	source := (&url.URL{Scheme: "file", Path: path}).String() + "?_pragma=busy_timeout(" + busyMillis + ")"
	writing := fmt.Sprintf("&_pragma=synchronous(NORMAL)&_pragma=foreign_keys(ON)&_pragma=wal_autocheckpoint(%d)&_pragma=journal_size_limit(%d)",
		logPages, logPages*pageBytes)
	if s.writing, err = sql.Open("sqlite", source+writing); err != nil {
		return err
	}
	s.writer.statements = map[string]*sql.Stmt{}
	if s.writer.conn, err = s.writing.Conn(context.Background()); err != nil {
		return err
	}
	if err := s.setUp(); err != nil {
		return err
	}
	if s.readers, err = sql.Open("sqlite", source+"&_pragma=query_only(ON)"); err != nil {
		return err
	}
	s.readers.SetMaxOpenConns(maxReaders)
	return s.fillSummaries()
}

// setUp makes the tables, or brings them up to date. Processes take turns, because SQLite doesn't wait
// for a rival while it changes the journal mode.
func (s *Store) setUp() error {
	folder, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	var version int
	if err := s.writer.conn.QueryRowContext(context.Background(), "PRAGMA user_version").Scan(&version); err != nil || version == schemaVersion {
		return err
	}
	if version < 0 || version > schemaVersion {
		return fmt.Errorf("a newer qnemesis wrote it: its schema is version %d, and this one reads version %d", version, schemaVersion)
	}
	// Only an empty database takes auto_vacuum from this. An older one needs Rewrite.
	if err := s.writer.once("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return s.transact(func(w *writer) error {
		return w.once(fmt.Sprintf("%s PRAGMA user_version = %d", strings.Join(migrations[version:], "\n"), schemaVersion))
	})
}

// ErrClaimed is the error of Claim when a server has the folder already.
var ErrClaimed = errors.New("another qnemesis server is using")

// Claim makes this process the store's only server, until Close or its death.
func (s *Store) Claim() (err error) {
	if s.claim, err = os.OpenFile(filepath.Join(s.dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return err
	}
	err = syscall.Flock(int(s.claim.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%w %s: stop it, or give this one another --data folder", ErrClaimed, s.dir)
	}
	return err
}

// Close syncs and closes the store.
func (s *Store) Close() error {
	errs := []error{s.syncAtClose(), s.hold((*writer).close)}
	for _, db := range []*sql.DB{s.readers, s.writing} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	if s.claim != nil {
		errs = append(errs, s.claim.Close())
	}
	return errors.Join(errs...)
}

func (s *Store) eachRow(visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := s.readers.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
