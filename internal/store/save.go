package store

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// NewRunID returns an id that sorts by time and is safe in a URL or a file name.
func NewRunID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
}

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN._-]+`)

// FileName makes a campaign's name, or any other that a user gave, safe as a file's.
func FileName(name string) string { return unsafeInFileName.ReplaceAllString(name, "-") }

// Update is news of one run. Every part but Run is optional.
type Update struct {
	Run string
	// At is when the news came. It defaults to now.
	At time.Time
	// Heard is when the test itself last spoke, since its agents may outlive it. It defaults to At.
	Heard time.Time
	// Setup makes the run, and so comes with its first Update only.
	Setup    *nemesis.Setup
	Document *nemesis.Document
	Records  nemesis.Records
	Finished bool
	// Input goes in the journal.
	Input *Input
	// Found says that the run has a new finding, so the inputs near it are to be kept.
	Found bool
}

// Save stores all of some updates, or none of them.
func (s *Store) Save(updates ...Update) error {
	var run string
	err := s.transact(func(tx *writer) error {
		for _, u := range updates {
			if run = u.Run; u.At.IsZero() {
				u.At = time.Now()
			}
			for _, part := range []func(*writer, *Update) error{saveSetup, saveInput, saveDocument, saveRecords, saveFlags} {
				if err := part(tx, &u); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing run %s: %w", cmp.Or(run, updates[0].Run), err)
	}
	return nil
}

func saveSetup(tx *writer, u *Update) error {
	if u.Setup == nil {
		return nil
	}
	setup, err := edn.EDN.Marshal(u.Setup)
	if err != nil {
		return err
	}
	campaign, at := CampaignOf(*u.Setup), u.At.UnixMilli()
	return tx.exec("INSERT INTO runs (id, name, strategy, started, updated, served, setup_edn) VALUES (?, ?, ?, ?, ?, ?, ?)",
		u.Run, campaign.Name, campaign.Strategy, at, at, u.Input != nil, string(setup))
}

func saveInput(tx *writer, u *Update) error {
	if u.Input == nil {
		return nil
	}
	return tx.exec("INSERT INTO journal (run, at, kind, batch, format, body, answer) VALUES (?, ?, ?, ?, ?, ?, ?)",
		u.Run, u.At.UnixMilli(), u.Input.Kind, u.Input.Batch, u.Input.Format, u.Input.Body, u.Input.Answer)
}

func saveDocument(tx *writer, u *Update) error {
	if u.Document == nil {
		return nil
	}
	asJSON, jsonErr := edn.JSON.Marshal(u.Document)
	asEDN, ednErr := edn.EDN.Marshal(u.Document)
	if err := errors.Join(jsonErr, ednErr); err != nil {
		return err
	}
	return updateRun(tx, u, "document_json = ?, document_edn = ?", string(asJSON), string(asEDN))
}

func saveRecords(tx *writer, u *Update) error {
	for _, step := range slices.Concat(u.Records.Steps, u.Records.Revised) {
		if err := saveRecord(tx, "steps", u.Run, step.Number, step); err != nil {
			return err
		}
	}
	for _, window := range u.Records.Windows {
		if err := saveRecord(tx, "windows", u.Run, window.Number, window); err != nil {
			return err
		}
	}
	for _, trace := range u.Records.Traces {
		if err := saveRecord(tx, "traces", u.Run, trace.Finding, trace); err != nil {
			return err
		}
	}
	return nil
}

type anyRecord interface {
	nemesis.Step | nemesis.Window | nemesis.Trace
}

func saveRecord[Key int | string, Record anyRecord](tx *writer, table, run string, key Key, record Record) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return tx.exec("INSERT OR REPLACE INTO "+table+" VALUES (?, ?, ?)", run, key, string(text))
}

func saveFlags(tx *writer, u *Update) error {
	if u.Found {
		if err := tx.exec("INSERT OR IGNORE INTO marks (run, at) VALUES (?, ?)", u.Run, u.At.UnixMilli()); err != nil {
			return err
		}
	}
	if u.Finished {
		return updateRun(tx, u, "finished = TRUE")
	}
	return nil
}

func updateRun(tx *writer, u *Update, assignments string, values ...any) error {
	rows, err := tx.change("UPDATE runs SET "+assignments+", updated = ? WHERE id = ?", append(values, cmp.Or(u.Heard, u.At).UnixMilli(), u.Run)...)
	if err != nil || rows > 0 {
		return err
	}
	return ErrNoRun
}
