package report

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// Campaign lists a campaign's runs, oldest first, and its findings.
type Campaign struct {
	Name     string           `json:"name"`
	Strategy nemesis.Strategy `json:"strategy"`
	Runs     []RunSummary     `json:"runs"`
	Findings []Group          `json:"findings"`
}

// RunSummary is a run's line in its campaign.
type RunSummary struct {
	ID           string        `json:"run"`
	Position     int64         `json:"position"`
	Started      time.Time     `json:"started"`
	Verdict      string        `json:"verdict"`
	Duration     time.Duration `json:"duration"`
	Faults       int64         `json:"faults"`
	States       int           `json:"states"`
	NewStates    int           `json:"new-states"`
	FindingCount int           `json:"finding-count"`
}

// Group is the findings of a campaign that share a signature.
type Group struct {
	Signature string `json:"signature"`
	// Summary is that of the first sighting.
	Summary   string     `json:"summary"`
	Count     int        `json:"count"`
	Sightings []Sighting `json:"sightings"`
}

// Sighting is a group's finding in one run.
type Sighting struct {
	Run  string        `json:"run"`
	ID   string        `json:"id"`
	Time time.Duration `json:"time"`
}

// Overview sorts runs, which come oldest first, into campaigns. The one with the latest run is first.
func Overview(db *store.Store, runs []store.Run) ([]Campaign, error) {
	campaigns, positions := []Campaign{}, map[store.Campaign]int{}
	for _, run := range slices.Backward(runs) {
		if _, listed := positions[run.Campaign]; !listed {
			positions[run.Campaign] = len(campaigns)
			campaigns = append(campaigns, Campaign{Name: run.Campaign.Name, Strategy: run.Campaign.Strategy, Findings: []Group{}})
		}
	}
	for _, run := range runs {
		document, _, err := db.CheckedDocument(run.ID, edn.JSON)
		switch {
		case isDamage(err):
			document = run.StandIn(err)
		case errors.Is(err, store.ErrNoRun):
			// It has been deleted since it was listed.
			continue
		case err != nil:
			return nil, err
		}
		campaigns[positions[run.Campaign]].add(run, &document)
	}
	return campaigns, nil
}

func (c *Campaign) add(run store.Run, document *nemesis.Document) {
	c.Runs = append(c.Runs, RunSummary{
		ID: run.ID, Position: run.Position, Started: run.Started, Verdict: document.Verdict, Duration: document.Duration, Faults: document.Faults,
		States: document.States, NewStates: document.NewStates, FindingCount: len(document.Findings),
	})
	for _, finding := range document.Findings {
		i := slices.IndexFunc(c.Findings, func(g Group) bool { return g.Signature == finding.Signature })
		if i < 0 {
			i = len(c.Findings)
			c.Findings = append(c.Findings, Group{Signature: finding.Signature, Summary: cmp.Or(finding.Summary, finding.Kind)})
		}
		group := &c.Findings[i]
		group.Count += finding.Count
		group.Sightings = append(group.Sightings, Sighting{run.ID, finding.ID, finding.Time})
	}
}
