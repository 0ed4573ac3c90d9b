package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// ErrNoRun is the error for an id that the store doesn't have.
var ErrNoRun = errors.New("no such run")

// Run is a run's entry in the list of runs.
type Run struct {
	ID       string
	Campaign Campaign
	// Updated is when the run finished or, while it is open, when its test was last heard from.
	Started, Updated time.Time
	Finished         bool
	// Served says that a server journals the run, and so can carry it on.
	Served bool
	// Position grows in the order that runs started.
	Position int64
}

// SQLite lets a column hold anything, and JSON has no time past the year 9999.
const (
	lastTime   = 253402200000000
	isTime     = " BETWEEN 0 AND 253402200000000"
	soundEntry = "(started" + isTime + " AND updated" + isTime + " AND finished IN (0, 1) AND served IN (0, 1))"
	// A run whose time of update is lost gets a new one, so that it isn't taken for abandoned.
	entryColumns = "coalesce(id, ''), name, strategy, iif(started" + isTime + ", CAST(started AS INTEGER), 0), " +
		"iif(updated" + isTime + ", CAST(updated AS INTEGER), unixepoch() * 1000), finished IS NOT 0, served IS NOT 0"
)

// Runs lists every run, oldest first. A damaged entry is listed as well as it
// can be, and reading its document says so.
func (s *Store) Runs() ([]Run, error) { return s.entries("ORDER BY rowid") }

// Run returns one run's entry.
func (s *Store) Run(id string) (Run, error) {
	runs, err := s.entries("WHERE id = ?", id)
	if err != nil {
		return Run{}, err
	} else if len(runs) == 0 {
		return Run{}, fmt.Errorf("%w: %.80q", ErrNoRun, id)
	}
	return runs[0], nil
}

// NoLimit is the limit of a list that goes on to the end.
const NoLimit = -1

// RunsAfter lists at most limit of the runs after a Position, oldest first. The first comes after 0.
func (s *Store) RunsAfter(position, limit int64) ([]Run, error) {
	return s.entries("WHERE rowid > ? ORDER BY rowid LIMIT ?", position, limit)
}

// RunsBefore lists at most limit of the runs just before a Position, oldest first.
func (s *Store) RunsBefore(position, limit int64) ([]Run, error) {
	runs, err := s.entries("WHERE rowid < ? ORDER BY rowid DESC LIMIT ?", position, limit)
	slices.Reverse(runs)
	return runs, err
}

func (s *Store) entries(which string, args ...any) (runs []Run, err error) {
	err = s.eachRow(func(row *sql.Rows) error {
		var run Run
		var started, updated int64
		err := row.Scan(&run.Position, &run.ID, &run.Campaign.Name, &run.Campaign.Strategy, &started, &updated, &run.Finished, &run.Served)
		run.Started, run.Updated = time.UnixMilli(started), time.UnixMilli(updated)
		runs = append(runs, run)
		return err
	}, "SELECT rowid, "+entryColumns+" FROM runs "+which, args...)
	return runs, err
}

func (s *Store) readRun(run, part, columns string, into ...any) error {
	err := s.readers.QueryRow("SELECT "+columns+" FROM runs WHERE id = ?", run).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("%w: %.80q", ErrNoRun, run)
	} else if err != nil {
		return readFailure(run, part, err)
	}
	return nil
}

const documentPart = "the document"

func documentColumn(format edn.Format) string {
	if format == edn.JSON {
		return "document_json"
	}
	return "document_edn"
}

// DocumentText returns a run's document as it is stored, damaged or not.
func (s *Store) DocumentText(run string, format edn.Format) (text []byte, err error) {
	err = s.readRun(run, documentPart, documentColumn(format), &text)
	return text, err
}

// CheckedText returns a run's document as text that is safe to put in a list.
// It is {} until the run has stored results.
func (s *Store) CheckedText(run string, format edn.Format) ([]byte, error) {
	var text []byte
	var sound, open bool
	if err := s.readRun(run, documentPart, documentColumn(format)+", "+soundEntry+", finished IS 0", &text, &sound, &open); err != nil {
		return nil, err
	}
	if !sound {
		return nil, damaged(run, "the entry", errors.New("a time or a flag is out of range"))
	}
	if open && string(text) == "{}" {
		return text, nil
	}
	text, err := s.sound.check(run, format, text)
	if err != nil {
		return nil, damaged(run, documentPart, err)
	}
	return text, nil
}

// CheckedDocument is CheckedText, and the document that the text holds.
func (s *Store) CheckedDocument(run string, format edn.Format) (document nemesis.Document, text []byte, err error) {
	if text, err = s.CheckedText(run, format); err == nil {
		err = decoder(format)(text, &document)
	}
	return document, text, err
}

// Document returns a run's document.
func (s *Store) Document(run string) (nemesis.Document, error) {
	document, _, err := s.CheckedDocument(run, edn.EDN)
	return document, err
}

// Setup returns what a run was started with.
func (s *Store) Setup(run string) (setup nemesis.Setup, err error) {
	const part = "the setup"
	var text []byte
	if err := s.readRun(run, part, "setup_edn", &text); err != nil {
		return setup, err
	}
	form, err := decodeMap(text, edn.EDN, &setup)
	if err == nil {
		err = checkKeys(form, setupKeys)
	}
	if err != nil {
		return nemesis.Setup{}, damaged(run, part, err)
	}
	return setup, nil
}

// Steps returns a run's steps, from the one numbered first. With ErrDamaged come those that are sound.
func (s *Store) Steps(run string, first int) ([]nemesis.Step, error) {
	steps, _, err := records(s, run, "step", decodeStep, "number, json FROM steps"+fromNumber, first)
	return steps, err
}

// RevisedSteps returns the steps before the one numbered end that were stored again from position
// first on, and the position to ask for next time. Position 0 has none.
func (s *Store) RevisedSteps(run string, end, first int64) (revised []nemesis.Step, next int64, err error) {
	// A step that is stored again gets a new rowid.
	if err := s.readers.QueryRow("SELECT coalesce(max(rowid), 0) + 1 FROM steps WHERE run = ?", run).Scan(&next); err != nil {
		return nil, first, readFailure(run, "a step", err)
	}
	if first > 0 && first < next {
		revised, _, err = records(s, run, "step", decodeStep, "number, json FROM steps WHERE run = ? AND +rowid >= ? AND number < ?", first, end)
	}
	return revised, next, err
}

// Windows is like Steps.
func (s *Store) Windows(run string, first int) ([]nemesis.Window, error) {
	windows, _, err := records(s, run, "window", decodeWindow, "number, json FROM windows"+fromNumber, first)
	return windows, err
}

const fromNumber = " WHERE run = ? AND number >= ? ORDER BY number"

// records reads a key and a record from each row of a query, and also returns the last row's id.
func records[Record anyRecord](s *Store, run, kind string, decode func(key string, text []byte) (Record, error),
	query string, bounds ...any,
) (sound []Record, lastRow int64, err error) {
	var damage error
	var alsoDamaged int
	err = s.eachRow(func(row *sql.Rows) error {
		var key string
		var text sql.RawBytes
		if err := row.Scan(&lastRow, &key, &text); err != nil {
			return err
		}
		switch record, err := decode(key, text); {
		case err == nil:
			sound = append(sound, record)
		case damage == nil:
			damage = damaged(run, fmt.Sprintf("%s %.80s", kind, cmp.Or(key, "of the end")), err)
		default:
			alsoDamaged++
		}
		return nil
	}, "SELECT rowid, "+query, append([]any{run}, bounds...)...)
	if err != nil {
		return sound, lastRow, readFailure(run, "a "+kind, err)
	}
	if alsoDamaged > 0 {
		damage = fmt.Errorf("%w; and %d more after it", damage, alsoDamaged)
	}
	return sound, lastRow, damage
}
