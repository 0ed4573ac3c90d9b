package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// ErrNoRun is the error for an id that the store doesn't have.
var ErrNoRun = errors.New("no such run")

// Run is a run's entry in the list of runs.
type Run struct {
	ID               string
	Campaign         Campaign
	Started, Updated time.Time
	Finished         bool
	// Served says that a server journals the run, and so can carry it on.
	Served bool
}

// Runs lists every run, oldest first.
func (s *Store) Runs() (runs []Run, err error) {
	err = s.eachRow(func(row *sql.Rows) error {
		var run Run
		var started, updated int64
		err := row.Scan(&run.ID, &run.Campaign.Name, &run.Campaign.Strategy, &started, &updated, &run.Finished, &run.Served)
		run.Started, run.Updated = time.UnixMilli(started), time.UnixMilli(updated)
		runs = append(runs, run)
		return err
	}, "SELECT id, name, strategy, started, updated, finished, served FROM runs ORDER BY rowid")
	return runs, err
}

func (s *Store) column(run, name string) (text []byte, err error) {
	err = s.readers.QueryRow("SELECT "+name+" FROM runs WHERE id = ?", run).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) {
		err = fmt.Errorf("%w: %.80q", ErrNoRun, run)
	}
	return text, err
}

// DocumentText returns a run's document as it was written.
func (s *Store) DocumentText(run string, format edn.Format) ([]byte, error) {
	if format == edn.JSON {
		return s.column(run, "document_json")
	}
	return s.column(run, "document_edn")
}

// Document returns a run's document.
func (s *Store) Document(run string) (document nemesis.Document, err error) {
	text, err := s.DocumentText(run, edn.EDN)
	if err == nil {
		err = edn.EDN.Unmarshal(text, &document)
	}
	return document, err
}

// Setup returns what a run was started with.
func (s *Store) Setup(run string) (setup nemesis.Setup, err error) {
	text, err := s.column(run, "setup_edn")
	if err == nil {
		err = edn.EDN.Unmarshal(text, &setup)
	}
	return setup, err
}

// Steps returns a run's steps, from the one numbered first.
func (s *Store) Steps(run string, first int) ([]nemesis.Step, error) {
	return records[nemesis.Step](s, "steps"+fromNumber, run, first)
}

// Windows returns a run's windows, from the one numbered first.
func (s *Store) Windows(run string, first int) ([]nemesis.Window, error) {
	return records[nemesis.Window](s, "windows"+fromNumber, run, first)
}

// Traces returns a run's traces, in the order that they were saved.
func (s *Store) Traces(run string) ([]nemesis.Trace, error) {
	return records[nemesis.Trace](s, "traces WHERE run = ? ORDER BY rowid", run)
}

const fromNumber = " WHERE run = ? AND number >= ? ORDER BY number"

func records[Record anyRecord](s *Store, from string, args ...any) (all []Record, err error) {
	err = s.eachRow(func(row *sql.Rows) error {
		var text sql.RawBytes
		if err := row.Scan(&text); err != nil {
			return err
		}
		var record Record
		err := json.Unmarshal(text, &record)
		all = append(all, record)
		return err
	}, "SELECT json FROM "+from, args...)
	return all, err
}
