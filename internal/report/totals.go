package report

import (
	"cmp"
	"time"

	"qnemesis/internal/finding"
	"qnemesis/internal/novelty"
	"qnemesis/internal/store"
)

// Totals say how a campaign has gone.
type Totals struct {
	Runs int `json:"runs"`
	// Results counts the runs by their verdicts, with the silent ones apart from those that are running.
	Results   map[string]int `json:"results"`
	Duration  time.Duration  `json:"duration"`
	Faults    int64          `json:"faults"`
	NewStates int            `json:"new-states"`
	Novelty   *novelty.Trend `json:"novelty"`
}

// Group is the findings of a campaign that share a signature.
type Group struct {
	Signature string `json:"signature"`
	// Summary and Explanation are those of the first sighting.
	Summary     string `json:"summary"`
	Explanation string `json:"explanation,omitempty"`
	// Count takes in the repeats within each of the Runs.
	Count int      `json:"count"`
	Runs  int      `json:"runs"`
	First Sighting `json:"first"`
	Last  Sighting `json:"last"`
	// Sightings are those in the runs that are listed.
	Sightings []Sighting `json:"sightings"`
}

// Sighting is a group's finding in one run.
type Sighting struct {
	Run  string        `json:"run"`
	ID   string        `json:"id"`
	Time time.Duration `json:"time"`
	Date time.Time     `json:"date"`
}

// sumUp takes the campaign's runs that count, oldest first.
func (c *Campaign) sumUp(summaries []store.Summary) {
	verdicts := map[string]string{}
	for _, run := range c.Runs {
		verdicts[run.ID] = run.Verdict
	}
	t, groups := Totals{Results: map[string]int{}}, map[string]int{}
	var growth novelty.Growth
	// latestNews is the test time at which the newest group began.
	var latestNews time.Duration
	for _, run := range summaries {
		verdict, listed := verdicts[run.Run]
		// The listed runs have been checked more closely.
		if verdict == store.Damaged {
			run = store.Summary{Verdict: store.Damaged}
		}
		for _, f := range run.Findings {
			if _, known := groups[f.Signature]; !known {
				groups[f.Signature], latestNews = len(c.Findings), max(latestNews, t.Duration+f.Time)
				c.Findings = append(c.Findings, Group{Signature: f.Signature, Summary: cmp.Or(f.Summary, f.Kind), Explanation: f.Explanation, Sightings: []Sighting{}})
			}
			// A simulated run's time outruns the calendar.
			date := run.Started.Add(min(f.Time, run.Updated.Sub(run.Started)))
			c.Findings[groups[f.Signature]].add(Sighting{run.Run, f.ID, f.Time, date}, f.Count, listed)
		}
		t.add(run)
		growth.Add(run.Duration, run.NewStates)
	}
	t.Novelty = growth.Trend(t.Runs, latestNews > t.Duration-t.Duration/4)
	c.Totals = t
}

func (t *Totals) add(run store.Summary) {
	t.Runs, t.Duration, t.Faults, t.NewStates = t.Runs+1, t.Duration+run.Duration, t.Faults+run.Faults, t.NewStates+run.NewStates
	if run.Verdict == finding.Running && isSilent(run.Updated) {
		t.Results["silent"]++
	} else {
		t.Results[run.Verdict]++
	}
}

func (g *Group) add(s Sighting, times int, listed bool) {
	if g.Runs == 0 || s.Date.Before(g.First.Date) {
		g.First = s
	}
	if !s.Date.Before(g.Last.Date) {
		g.Last = s
	}
	if g.Count, g.Runs = g.Count+times, g.Runs+1; listed {
		g.Sightings = append(g.Sightings, s)
	}
}
