package report

import (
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
	Totals   Totals           `json:"totals"`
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
	// Repeats is how many more times those findings came.
	Repeats int `json:"repeats,omitempty"`
	Contact
}

// Overview sorts runs, which come oldest first, into campaigns. The one with the latest run is first.
func Overview(db *store.Store, runs []store.Run) ([]Campaign, error) {
	return overview(db, runs, func(c *Campaign) ([]store.Summary, error) {
		return db.Summaries(mapped(c.Runs, func(run RunSummary) string { return run.ID }))
	})
}

// LiveOverview is Overview for a page of runs: a campaign's totals and findings take in its other runs too.
func LiveOverview(db *store.Store, runs []store.Run) ([]Campaign, error) {
	return overview(db, runs, func(c *Campaign) ([]store.Summary, error) {
		return db.CampaignSummaries(store.Campaign{Name: c.Name, Strategy: c.Strategy})
	})
}

func overview(db *store.Store, runs []store.Run, counted func(*Campaign) ([]store.Summary, error)) ([]Campaign, error) {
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
	for i := range campaigns {
		summaries, err := counted(&campaigns[i])
		if err != nil {
			return nil, err
		}
		campaigns[i].sumUp(summaries)
	}
	return campaigns, nil
}

func (c *Campaign) add(run store.Run, document *nemesis.Document) {
	repeats := 0
	for _, finding := range document.Findings {
		repeats += finding.Count - 1
	}
	c.Runs = append(c.Runs, RunSummary{
		ID: run.ID, Position: run.Position, Started: run.Started, Verdict: document.Verdict, Duration: document.Duration, Faults: document.Faults,
		States: document.States, NewStates: document.NewStates, FindingCount: len(document.Findings), Repeats: repeats, Contact: contactOf(run),
	})
}
