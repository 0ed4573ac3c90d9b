package store

import (
	"cmp"
	"database/sql"
	"fmt"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// KeptAround is how long before and after a finding its run's ops and events are kept.
const KeptAround = 30 * time.Second

// Campaign names the runs that share what was learned.
type Campaign struct {
	Name     string
	Strategy nemesis.Strategy
}

// CampaignOf returns the campaign that a setup starts a run in.
func CampaignOf(setup nemesis.Setup) Campaign {
	return Campaign{Name: setup.Name, Strategy: cmp.Or(setup.Strategy, nemesis.Adaptive)}
}

func (c Campaign) String() string { return fmt.Sprintf("%q (%s)", c.Name, c.Strategy) }

// Kind is the route that an input came by.
type Kind string

// The kinds of input.
const (
	Start  Kind = "start"
	Ops    Kind = "ops"
	Events Kind = "events"
	Next   Kind = "next"
	Fired  Kind = "fired"
	Finish Kind = "finish"
)

// Input is a request that changed a campaign, as it came.
type Input struct {
	Kind   Kind
	Batch  int64
	Format edn.Format
	Body   []byte
	// Answer is a digest of the reply, or 0 in the first release's journal.
	Answer uint32
}

// Replay visits a campaign's inputs since its checkpoint, in order.
func (s *Store) Replay(c Campaign, visit func(run string, in Input) error) error {
	return s.eachInput(visit, `journal CROSS JOIN runs ON runs.id = journal.run WHERE name = ?1 AND strategy = ?2
		AND seq > coalesce((SELECT through FROM checkpoints WHERE name = ?1 AND strategy = ?2), 0)`, c.Name, c.Strategy)
}

func (s *Store) eachInput(visit func(run string, in Input) error, from string, args ...any) error {
	return s.eachRow(func(row *sql.Rows) error {
		var run string
		var in Input
		if err := row.Scan(&run, &in.Kind, &in.Batch, &in.Format, &in.Body, &in.Answer); err != nil {
			return err
		}
		return visit(run, in)
	}, "SELECT run, kind, batch, format, body, answer FROM "+from+" ORDER BY seq", args...)
}

// checkpointOfInput selects how far the checkpoint reaches in the campaign of a row of the journal.
const checkpointOfInput = "SELECT through FROM runs JOIN checkpoints USING (name, strategy) WHERE id = journal.run"

// Unsaved lists the campaigns that have inputs since their checkpoints.
func (s *Store) Unsaved() (campaigns []Campaign, err error) {
	err = s.eachRow(func(row *sql.Rows) error {
		var c Campaign
		err := row.Scan(&c.Name, &c.Strategy)
		campaigns = append(campaigns, c)
		return err
	}, `SELECT DISTINCT name, strategy FROM (SELECT run, max(seq) AS last FROM journal GROUP BY run)
		CROSS JOIN runs ON id = run LEFT JOIN checkpoints USING (name, strategy) WHERE last > coalesce(through, 0)`)
	return campaigns, err
}

// TrimJournal empties the journal behind the checkpoints. It spares the last KeptAround, in case a finding comes, and sets
// aside what is near one. It does a little at a time, and after each asks goOn, which can make it wait for requests or stop.
func (s *Store) TrimJournal(now time.Time, goOn func() bool) error {
	const inputsAtOnce = 32
	var end int64
	err := s.readers.QueryRow(`SELECT coalesce((SELECT seq FROM journal WHERE seq <= furthest AND at > ? ORDER BY seq LIMIT 1), furthest + 1)
		FROM (SELECT coalesce(max(through), 0) AS furthest FROM checkpoints)`, now.Add(-KeptAround).UnixMilli()).Scan(&end)
	for last, count := int64(0), inputsAtOnce; err == nil && count == inputsAtOnce && (last == 0 || goOn()); {
		var list string
		err = s.readers.QueryRow(`SELECT json_group_array(seq), coalesce(max(seq), 0), count(*) FROM (SELECT seq FROM journal
			WHERE seq > ? AND seq < ? AND seq <= (`+checkpointOfInput+`) ORDER BY seq LIMIT ?)`, last, end, inputsAtOnce).Scan(&list, &last, &count)
		if err == nil && count > 0 {
			err = s.transact(func(tx *writer) error { return dropInputs(tx, list) })
		}
	}
	return err
}

// dropInputs takes a JSON list of numbers in the journal.
func dropInputs(tx *writer, list string) error {
	const listed = " FROM journal WHERE seq IN (SELECT value FROM json_each(?1))"
	err := tx.exec("INSERT INTO kept SELECT *"+listed+` AND kind IN (?3, ?4)
		AND EXISTS (SELECT 1 FROM marks WHERE run = journal.run AND at BETWEEN journal.at - ?2 AND journal.at + ?2)`,
		list, KeptAround.Milliseconds(), Ops, Events)
	if err != nil {
		return err
	}
	return tx.exec("DELETE"+listed, list)
}
