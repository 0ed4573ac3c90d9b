package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// writer is the store's one connection that writes, so that writers queue here instead of polling
// in SQLite. It keeps its statements prepared, as parsing them would take a third of a small write's time.
type writer struct {
	mu         sync.Mutex
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

// hold gives work the connection, outside a transaction.
func (s *Store) hold(work func(*writer) error) error {
	s.writer.mu.Lock()
	defer s.writer.mu.Unlock()
	return work(&s.writer)
}

func (s *Store) transact(write func(*writer) error) error {
	return s.hold(func(w *writer) error { return w.transact(write) })
}

func (w *writer) transact(write func(*writer) error) error {
	if err := w.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			// SQLite has already rolled back after some errors, and then refuses to again.
			_ = w.exec("ROLLBACK")
		}
	}()
	err := write(w)
	if err == nil {
		err = w.exec("COMMIT")
	}
	committed = err == nil
	return err
}

func (w *writer) exec(query string, args ...any) error {
	_, err := w.change(query, args...)
	return err
}

// change returns how many rows it changed. A query's values must be in args, since each query is kept.
func (w *writer) change(query string, args ...any) (rows int64, err error) {
	statement := w.statements[query]
	if statement == nil {
		if statement, err = w.conn.PrepareContext(context.Background(), query); err != nil {
			return 0, err
		}
		w.statements[query] = statement
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// once is exec for a pragma, which SQLite may carry out as it prepares it.
func (w *writer) once(query string) error {
	_, err := w.conn.ExecContext(context.Background(), query)
	return err
}

// with runs work under a pragma's other value.
func (w *writer) with(pragma, during, after string, work func() error) (err error) {
	if err := w.once("PRAGMA " + pragma + " = " + during); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.once("PRAGMA "+pragma+" = "+after)) }()
	return work()
}

func (w *writer) close() error {
	if w.conn == nil {
		return nil
	}
	var errs []error
	for _, statement := range w.statements {
		errs = append(errs, statement.Close())
	}
	if err := w.conn.Close(); !errors.Is(err, sql.ErrConnDone) {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
