package report

import (
	"cmp"
	"encoding/json"
	"fmt"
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

// Overview returns every campaign, the one with the latest run first.
func Overview(db *store.Store) ([]Campaign, error) {
	runs, err := db.Runs()
	if err != nil {
		return nil, err
	}
	return summarise(db, runs)
}

func summarise(db *store.Store, runs []store.Run) ([]Campaign, error) {
	campaigns, positions := []Campaign{}, map[store.Campaign]int{}
	for _, run := range slices.Backward(runs) {
		if _, listed := positions[run.Campaign]; !listed {
			positions[run.Campaign] = len(campaigns)
			campaigns = append(campaigns, Campaign{Name: run.Campaign.Name, Strategy: run.Campaign.Strategy, Findings: []Group{}})
		}
	}
	for _, run := range runs {
		results, err := readResults(db, run)
		if err != nil {
			return nil, err
		}
		campaigns[positions[run.Campaign]].add(results)
	}
	return campaigns, nil
}

// results are the parts of a stored document that lists need.
type results struct {
	RunSummary
	Findings []nemesis.Finding `json:"findings"`
}

func readResults(db *store.Store, run store.Run) (r results, err error) {
	text, err := db.DocumentText(run.ID, edn.JSON)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil {
		return r, fmt.Errorf("reading run %s: %w", run.ID, err)
	}
	r.ID, r.Started, r.FindingCount = run.ID, run.Started, len(r.Findings)
	return r, nil
}

func (c *Campaign) add(run results) {
	c.Runs = append(c.Runs, run.RunSummary)
	for _, finding := range run.Findings {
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
