package schedule

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

const (
	// PlayedFile is kept in a replay's folder, since its steps lack what it waited for in vain.
	PlayedFile = "schedule.edn"
	// afterFinding is how much of a run that went on is kept after the finding.
	afterFinding = 2 * time.Minute
	// afterLastOp covers a crash that came later than the last op of the history.
	afterLastOp = 3 * time.Second
)

// OfFinding returns the schedule that led to a stored finding, and its test.
func OfFinding(db *store.Store, doc nemesis.Document, finding nemesis.Finding) (s Schedule, test nemesis.Setup, err error) {
	if test, err = db.Setup(doc.Run); err != nil {
		return s, test, err
	}
	folder := store.RunFolder(db.Folder(), doc.Run)
	if s, err = Load(filepath.Join(folder, PlayedFile)); errors.Is(err, fs.ErrNotExist) {
		s, err = recordedSchedule(db, folder, doc, test, finding.Time)
	}
	s.Finding, s.Signature = finding.ID, finding.Signature
	return s, test, err
}

func recordedSchedule(db *store.Store, folder string, doc nemesis.Document, test nemesis.Setup, found time.Duration) (s Schedule, err error) {
	steps, err := db.Steps(doc.Run, 0)
	if err != nil {
		return s, err
	}
	until := min(doc.Duration+afterLastOp, found+afterFinding).Truncate(time.Second)
	saved, err := os.ReadFile(filepath.Join(folder, store.SpecFile))
	if test.TargetSettings != "" {
		saved, err = []byte(test.TargetSettings), nil
	} else if errors.Is(err, fs.ErrNotExist) {
		s, err = Of(test, steps, until)
		return s.Impatient(), err
	}
	var spec struct {
		Duration time.Duration `json:"duration"`
	}
	var settings edn.Value
	if err := errors.Join(err, json.Unmarshal(saved, &spec), json.Unmarshal(saved, &settings)); err != nil {
		return s, fmt.Errorf("reading the run's settings in %s: %w", folder, err)
	}
	s, err = Of(test, steps, min(until, spec.Duration))
	s.Target = targetSettings(settings)
	return s, err
}

// targetSettings leaves out of a built-in target's settings what a schedule replaces.
func targetSettings(spec edn.Value) edn.Value {
	replaced := []string{"strategy", "seed", "duration", "interval", "fault-rate", "keep-going"}
	settings := edn.Map()
	for entry := range slices.Chunk(spec.Items, 2) {
		if key := entry[0].Name(); !slices.Contains(replaced, key) {
			settings.Items = append(settings.Items, edn.Keyword(key), entry[1])
		}
	}
	return settings
}

// WithSetting returns the schedule with one of its target's settings changed.
func (s Schedule) WithSetting(key, value string) Schedule {
	changed := edn.Map()
	for entry := range slices.Chunk(s.Target.Items, 2) {
		if entry[0].Name() != key {
			changed.Items = append(changed.Items, entry...)
		}
	}
	changed.Items = append(changed.Items, edn.Keyword(key), edn.String(value))
	s.Target = changed
	return s
}
