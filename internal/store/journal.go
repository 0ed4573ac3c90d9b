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

// Prune empties the journal behind the checkpoints. It spares the last
// KeptAround, in case a finding comes, and sets aside what is near one.
func (s *Store) Prune(now time.Time) error {
	// The bound on seq stops the scan at the first input that is too young.
	const prunable = `seq < coalesce((SELECT seq FROM journal WHERE at > ?1 ORDER BY seq LIMIT 1), 1 << 62)
		AND seq <= (SELECT through FROM runs JOIN checkpoints USING (name, strategy) WHERE id = journal.run)`
	const nearFinding = `kind IN (?3, ?4)
		AND EXISTS (SELECT 1 FROM marks WHERE run = journal.run AND at BETWEEN journal.at - ?2 AND journal.at + ?2)`
	cutoff := now.Add(-KeptAround).UnixMilli()
	return s.transact(func(tx *sql.Tx) error {
		_, err := tx.Exec("INSERT INTO kept SELECT * FROM journal WHERE "+prunable+" AND "+nearFinding,
			cutoff, KeptAround.Milliseconds(), Ops, Events)
		if err == nil {
			_, err = tx.Exec("DELETE FROM journal WHERE "+prunable, cutoff)
		}
		return err
	})
}
