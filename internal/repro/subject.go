package repro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/store"
	"qnemesis/internal/target"
	"qnemesis/internal/target/builtin"
	"qnemesis/nemesis"
)

const (
	// scheduleFile is kept in a replay's folder, since its steps lack what it waited for in vain.
	scheduleFile = "schedule.edn"
	// afterFinding is how much of a run that went on is kept after the finding.
	afterFinding = 2 * time.Minute
	// afterLastOp covers a crash that came later than the last op of the history.
	afterLastOp = 3 * time.Second
)

// subject is what replay and shrink work on: a stored finding, or a schedule's file.
type subject struct {
	schedule Schedule
	// test and found are known only of a finding.
	test  nemesis.Setup
	found Outcome
}

// Find returns the schedule in a file, or that of a finding in a data folder.
func Find(data, name string) (Schedule, error) {
	subject, err := loadSubject(data, name)
	return subject.schedule, err
}

func loadSubject(data, name string) (subject, error) {
	if _, err := os.Stat(name); err == nil || filepath.Ext(name) == ".edn" {
		s, err := Load(name)
		return subject{schedule: s}, err
	}
	db, err := store.OpenExisting(data)
	if err != nil {
		return subject{}, err
	}
	defer db.Close()
	run, _, _ := strings.Cut(name, ".")
	doc, err := db.Document(run)
	if err != nil {
		return subject{}, fmt.Errorf("%q is neither a file nor a finding in %s: %w", name, data, err)
	}
	var ids []string
	for _, finding := range doc.Findings {
		if ids = append(ids, finding.ID); finding.ID == name || run == name && len(doc.Findings) == 1 {
			return subjectOf(db, data, doc, finding)
		}
	}
	return subject{}, fmt.Errorf("%q is not a finding: run %s has %v", name, run, ids)
}

func subjectOf(db *store.Store, data string, doc nemesis.Document, finding nemesis.Finding) (s subject, err error) {
	folder := builtin.Folder(data, doc.Run)
	if s.test, err = db.Setup(doc.Run); err != nil {
		return s, err
	}
	if s.schedule, err = Load(filepath.Join(folder, scheduleFile)); errors.Is(err, fs.ErrNotExist) {
		s.schedule, err = recordedSchedule(db, folder, doc, s.test, finding.Time)
	}
	s.schedule.Finding, s.schedule.Signature = finding.ID, finding.Signature
	s.found = Outcome{Failed: true, Time: finding.Time, Reached: len(s.schedule.Ops), Undated: finding.Time >= doc.Duration, Node: finding.Node}
	if later := slices.IndexFunc(s.schedule.Ops, func(op Op) bool { return op.At > finding.Time }); later >= 0 {
		s.found.Reached = later
	}
	return s, err
}

func recordedSchedule(db *store.Store, folder string, doc nemesis.Document, test nemesis.Setup, found time.Duration) (s Schedule, err error) {
	steps, err := db.Steps(doc.Run, 0)
	if err != nil {
		return s, err
	}
	until := min(doc.Duration+afterLastOp, found+afterFinding).Truncate(time.Second)
	saved, err := os.ReadFile(filepath.Join(folder, builtin.SpecFile))
	if test.TargetSettings != "" {
		saved, err = []byte(test.TargetSettings), nil
	} else if errors.Is(err, fs.ErrNotExist) {
		return Of(test, steps, until)
	}
	var spec builtin.Spec
	var settings edn.Value
	if err := errors.Join(err, json.Unmarshal(saved, &spec), json.Unmarshal(saved, &settings)); err != nil {
		return s, fmt.Errorf("reading the run's settings in %s: %w", folder, err)
	}
	s, err = Of(test, steps, min(until, spec.Duration))
	s.Target = targetSettings(settings)
	return s, err
}

// targetSettings leaves out of a builtin.Spec what a schedule replaces.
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

// specOf is the run on a built-in target that plays a schedule.
func specOf(s Schedule) (spec builtin.Spec, err error) {
	if s.Target.IsZero() {
		return spec, errors.New("this schedule names no built-in :target, so it needs its Jepsen command after --")
	}
	text, err := json.Marshal(s.Target)
	if err != nil {
		return spec, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&spec); err != nil {
		return spec, fmt.Errorf("the schedule's :target: %w", err)
	}
	spec.Strategy, spec.Seed, spec.Duration, spec.Interval = nemesis.Adaptive, s.Seed, s.Until, target.DefaultInterval
	spec.KeepGoing = !stopsAtFinding(s)
	return spec, nil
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
