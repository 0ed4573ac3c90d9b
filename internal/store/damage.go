package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// ErrDamaged is the error for a part of a run that is not what qnemesis stored. The error names both.
var ErrDamaged = errors.New("is damaged")

// Damaged is the verdict of a StandIn.
const Damaged = "damaged"

func damaged(run, part string, cause error) error {
	return fmt.Errorf("%s of run %s %w: %.200s", part, run, ErrDamaged, cause.Error())
}

// StandIn takes the place of a run's damaged document among others. It counts nothing.
func (r Run) StandIn(damage error) nemesis.Document {
	return nemesis.Document{
		Run: r.ID, Name: r.Campaign.Name, Strategy: r.Campaign.Strategy, Finished: r.Finished, Verdict: Damaged, Warnings: []string{damage.Error()},
		Nodes: []string{}, Struck: []nemesis.StruckPair{}, Agents: []nemesis.Agent{}, Findings: []nemesis.Finding{},
	}
}

// readFailure tells a broken page of the file, which other runs may not need, from a store that can't be read.
func readFailure(run, part string, err error) error {
	if isCorrupt(err) {
		return damaged(run, part, err)
	}
	return fmt.Errorf("reading %s of run %s: %w", part, run, err)
}

func isCorrupt(err error) bool {
	const primaryCode = 0xff
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && cause.Code()&primaryCode == sqlite3.SQLITE_CORRUPT
}

// Every release has stored these keys. Decoding would take one that is missing for zero.
var (
	documentKeys = strings.Fields(`run name strategy seed nodes finished? valid? verdict duration ops by-type nemesis-ops faults
		faults-per-minute strikes steps late-steps states new-states epsilon events event-kinds cross-node-pairs
		matched-receives unmatched-receives late-events struck agents findings warnings`)
	setupKeys = strings.Fields("name nodes concurrency strategy seed faults")
)

// decodeMap fills in a document or a setup, and returns the text as a form.
func decodeMap[Map nemesis.Document | nemesis.Setup](text []byte, format edn.Format, into *Map) (form edn.Value, err error) {
	if !utf8.Valid(text) {
		return form, errors.New("it is not UTF-8")
	}
	parse := form.UnmarshalEDN
	if format == edn.JSON {
		parse = form.UnmarshalJSON
	}
	if err := parse(text); err != nil {
		return form, err
	}
	if form.Kind != edn.KindMap {
		return form, errors.New("it is not a map")
	}
	return form, decoder(format)(text, into)
}

// decoder is as strict about JSON as the clients that the text is passed on to, which edn.JSON is not.
func decoder(format edn.Format) func([]byte, any) error {
	if format == edn.JSON {
		return json.Unmarshal
	}
	return format.Unmarshal
}

func checkKeys(form edn.Value, keys []string) error {
	for _, key := range keys {
		if _, found := form.Get(key); !found {
			return fmt.Errorf("it has no %q", key)
		}
	}
	return nil
}

// soundDocuments remembers a hash of each document that has passed. Checking
// one takes ten times as long as reading it, and the live page reads a page of them every two seconds.
type soundDocuments struct{ hashes sync.Map }

type documentKey struct {
	run    string
	format edn.Format
}

func (s *soundDocuments) check(run string, format edn.Format, text []byte) ([]byte, error) {
	if hash, _ := s.hashes.Load(documentKey{run, format}); hash == xxhash.Sum64(text) {
		return text, nil
	}
	var document nemesis.Document
	form, err := decodeMap(text, format, &document)
	if err == nil {
		err = checkDocument(run, form, &document)
	}
	if err == nil && format == edn.EDN {
		// What is around the form, such as a comment, could swallow the rest of a list.
		text, err = format.Marshal(form)
	}
	if err == nil {
		s.hashes.Store(documentKey{run, format}, xxhash.Sum64(text))
	}
	return text, err
}

func checkDocument(run string, form edn.Value, document *nemesis.Document) error {
	if err := checkKeys(form, documentKeys); err != nil {
		return err
	}
	for _, key := range documentKeys {
		if value, _ := form.Get(key); value.IsZero() && key != "valid?" && key != "struck" {
			return fmt.Errorf("its %q is empty", key)
		}
	}
	if document.Run != run {
		return fmt.Errorf("it is that of run %.80q", document.Run)
	}
	if slices.ContainsFunc(document.Findings, func(f nemesis.Finding) bool { return f.ID == "" }) {
		return errors.New("a finding has no id")
	}
	return nil
}

var errMisfiled = errors.New("it is not the record that was stored here")

// Each of these starts from values that no record has, to notice text that parses and sets nothing.

func decodeStep(number string, text []byte) (nemesis.Step, error) {
	step := nemesis.Step{Number: -1, Reward: math.Inf(1)}
	err := json.Unmarshal(text, &step)
	if err == nil && (fmt.Sprint(step.Number) != number || math.Abs(step.Reward) > math.MaxFloat32) {
		err = errMisfiled
	}
	return step, err
}

func decodeWindow(number string, text []byte) (nemesis.Window, error) {
	window := nemesis.Window{Number: -1, End: -1}
	err := json.Unmarshal(text, &window)
	if err == nil && (fmt.Sprint(window.Number) != number || window.End < 0) {
		err = errMisfiled
	}
	return window, err
}

func decodeTrace(finding string, text []byte) (nemesis.Trace, error) {
	trace := nemesis.Trace{Finding: "not " + finding}
	err := json.Unmarshal(text, &trace)
	if err == nil && trace.Finding != finding {
		err = errMisfiled
	}
	return trace, err
}
