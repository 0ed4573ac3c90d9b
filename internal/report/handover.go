package report

import (
	"fmt"
	"io"

	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// mostHandovers bounds a run's, since each has a schedule.
const mostHandovers = 20

// reader reads each campaign's totals once, however many of its runs have findings.
type reader struct {
	db        *store.Store
	campaigns map[store.Campaign]*Campaign
}

func newReader(db *store.Store) reader { return reader{db, map[store.Campaign]*Campaign{}} }

func (r reader) handOver(run store.Run, doc nemesis.Document, found nemesis.Finding) (schedule.Handover, error) {
	if r.campaigns[run.Campaign] == nil {
		summaries, err := r.db.CampaignSummaries(run.Campaign)
		if err != nil {
			return schedule.Handover{}, err
		}
		r.campaigns[run.Campaign] = &Campaign{}
		r.campaigns[run.Campaign].sumUp(summaries)
	}
	campaign := r.campaigns[run.Campaign]
	recurs := schedule.Recurrence{Replays: campaign.Totals.Runs}
	for _, group := range campaign.Findings {
		if group.Signature == found.Signature {
			recurs.Reproduced = group.Runs
		}
	}
	return schedule.HandOver(r.db, doc, found, recurs)
}

// handover is a finding's, or why it has none.
type handover struct {
	schedule.Handover
	Problem string `json:"problem,omitempty"`
}

func (r reader) handovers(run store.Run, doc nemesis.Document) map[string]handover {
	all := map[string]handover{}
	for _, found := range doc.Findings[:min(len(doc.Findings), mostHandovers)] {
		given, err := r.handOver(run, doc, found)
		if all[found.ID] = (handover{Handover: given}); err != nil {
			all[found.ID] = handover{Problem: err.Error()}
		}
	}
	return all
}

// WriteBugReport writes a finding as Markdown, for the database's tracker.
func WriteBugReport(w io.Writer, db *store.Store, subject Subject) error {
	run := subject.Runs[0]
	doc, err := db.Document(run.ID)
	if err != nil {
		return err
	}
	for _, found := range doc.Findings {
		if found.ID == subject.Finding || subject.Finding == "" && !subject.Campaign && len(doc.Findings) == 1 {
			given, err := newReader(db).handOver(run, doc, found)
			if err == nil {
				_, err = io.WriteString(w, given.BugReport)
			}
			return err
		}
	}
	return fmt.Errorf("a bug report is of one finding, and %s is not one: give its id, such as %s.1", subject.Name, run.ID)
}
