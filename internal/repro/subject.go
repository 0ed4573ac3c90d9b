package repro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/store"
	"qnemesis/internal/target"
	"qnemesis/internal/target/builtin"
	"qnemesis/nemesis"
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
		s, err := schedule.Load(name)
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
			return subjectOf(db, doc, finding)
		}
	}
	return subject{}, fmt.Errorf("%q is not a finding: run %s has %v", name, run, ids)
}

func subjectOf(db *store.Store, doc nemesis.Document, finding nemesis.Finding) (s subject, err error) {
	s.schedule, s.test, err = schedule.OfFinding(db, doc, finding)
	s.found = Outcome{Failed: true, Time: finding.Time, Reached: len(s.schedule.Ops), Undated: finding.Time >= doc.Duration, Node: finding.Node}
	if later := slices.IndexFunc(s.schedule.Ops, func(op Op) bool { return op.At > finding.Time }); later >= 0 {
		s.found.Reached = later
	}
	return s, err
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
