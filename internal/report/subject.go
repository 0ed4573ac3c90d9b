package report

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"qnemesis/edn"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// Subject is what a report is about: a run, one of its findings, or a campaign.
type Subject struct {
	Name    string
	Runs    []store.Run
	Finding string
	// Campaign says that the report opens on the list of runs.
	Campaign bool
	// OnDamage, if set, is told of each damaged part that is left out.
	OnDamage func(damage string)
}

func (s Subject) leaveOut(damage string) {
	if s.OnDamage != nil {
		s.OnDamage(damage)
	}
}

// Find takes the id of a run or of a finding, or a campaign as NAME or
// NAME/STRATEGY. NAME alone takes in every strategy. No name means the latest run.
func Find(db *store.Store, name string) (Subject, error) {
	runs, err := db.Runs()
	if err != nil {
		return Subject{}, err
	}
	if name == "" {
		if len(runs) == 0 {
			return Subject{}, errors.New("the store has no runs")
		}
		name = runs[len(runs)-1].ID
	}
	if i := slices.IndexFunc(runs, func(run store.Run) bool { return run.ID == name }); i >= 0 {
		return Subject{Name: name, Runs: runs[i : i+1]}, nil
	}
	members := slices.DeleteFunc(slices.Clone(runs), func(run store.Run) bool { return !run.Campaign.Is(name) })
	if len(members) > 0 {
		return Subject{Name: name, Runs: members, Campaign: true}, nil
	}
	if i := slices.IndexFunc(runs, func(run store.Run) bool { return strings.HasPrefix(name, run.ID+".") }); i >= 0 {
		return FindingOf(db, runs[i], name)
	}
	return Subject{}, fmt.Errorf("the store has no run, campaign or finding %.80q", name)
}

// FindingOf returns one of a run's findings as a Subject.
func FindingOf(db *store.Store, run store.Run, id string) (Subject, error) {
	document, _, err := db.CheckedDocument(run.ID, edn.JSON)
	if err == nil && !slices.ContainsFunc(document.Findings, func(f nemesis.Finding) bool { return f.ID == id }) {
		err = fmt.Errorf("%w: run %s has no finding %.80q", ErrNothing, run.ID, id)
	}
	return Subject{Name: id, Runs: []store.Run{run}, Finding: id}, err
}

// ErrNothing is the error for a part of a run that the store doesn't have.
var ErrNothing = errors.New("nothing to show")

func (s Subject) address() string {
	place := url.Values{}
	if !s.Campaign {
		place.Set("run", s.Runs[0].ID)
	}
	if s.Finding != "" {
		place.Set("finding", s.Finding)
	}
	return place.Encode()
}
