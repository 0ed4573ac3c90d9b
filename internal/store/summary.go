package store

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"qnemesis/nemesis"
)

// Summary is the little of a run that its campaign's totals need.
type Summary struct {
	Run              string
	Started, Updated time.Time
	// Verdict is Damaged if the rest can't be read.
	Verdict   string
	Duration  time.Duration
	Faults    int64
	NewStates int
	// Findings have only their ID, Kind, Signature, Summary, Explanation, Time and Count.
	Findings []nemesis.Finding
}

// CampaignSummaries returns those of all of a campaign's runs, oldest first. Only the open runs' documents are read for it.
func (s *Store) CampaignSummaries(c Campaign) ([]Summary, error) {
	return s.summaries("name = ?1 AND strategy = ?2", c.Name, c.Strategy)
}

// Summaries is CampaignSummaries for some runs.
func (s *Store) Summaries(runs []string) ([]Summary, error) {
	list, err := json.Marshal(runs)
	if err != nil {
		return nil, err
	}
	return s.summaries("run IN (SELECT value FROM json_each(?1))", string(list))
}

func (s *Store) summaries(which string, args ...any) (summaries []Summary, err error) {
	// An open run has no verdict until it has stored results.
	const columns = "SELECT run, started, updated, coalesce(verdict, iif(finished, NULL, 'running')), " +
		"coalesce(duration, 0), coalesce(faults, 0), coalesce(new_states, 0), findings"
	err = s.eachRow(func(row *sql.Rows) error {
		summaries = append(summaries, scanSummary(row))
		return nil
	}, columns+" FROM summaries WHERE "+which+" UNION ALL "+columns+" FROM summarised WHERE NOT finished AND "+which, args...)
	// The open runs come last, and only they can have a broken document.
	if isCorrupt(err) {
		err = nil
	}
	slices.SortFunc(summaries, func(a, b Summary) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Run, b.Run)) })
	return summaries, err
}

// fillSummaries summarises the runs that finished before the store had summaries.
func (s *Store) fillSummaries() error {
	var blank []string
	err := s.eachRow(func(row *sql.Rows) error {
		blank = append(blank, "")
		return row.Scan(&blank[len(blank)-1])
	}, "SELECT run FROM summaries WHERE findings IS NULL")
	for _, run := range blank {
		if err == nil || isCorrupt(err) {
			err = s.transact(func(w *writer) error {
				return w.exec("REPLACE INTO summaries SELECT * FROM summarised WHERE run = ?", run)
			})
		}
	}
	if isCorrupt(err) {
		return nil
	}
	return err
}

func scanSummary(row *sql.Rows) (s Summary) {
	var started, updated int64
	var findings sql.RawBytes
	err := row.Scan(&s.Run, &started, &updated, &s.Verdict, (*int64)(&s.Duration), &s.Faults, &s.NewStates, &findings)
	if err == nil && string(findings) != "[]" {
		err = json.Unmarshal(findings, &s.Findings)
	}
	if min(started, updated) < 0 || max(started, updated) > lastTime {
		err = errors.New("a time is out of range")
	}
	if err != nil {
		return Summary{Run: s.Run, Verdict: Damaged}
	}
	s.Started, s.Updated = time.UnixMilli(started), time.UnixMilli(updated)
	return s
}
