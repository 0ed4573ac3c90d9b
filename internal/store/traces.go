package store

import (
	"database/sql"
	"encoding/json"

	"qnemesis/nemesis"
)

// TracesFrom returns a run's traces from position first on, and the position to ask for next time.
func (s *Store) TracesFrom(run string, first int64) (traces []nemesis.Trace, next int64, err error) {
	next = first
	err = s.eachRow(func(row *sql.Rows) error {
		var text sql.RawBytes
		if err := row.Scan(&next, &text); err != nil {
			return err
		}
		traces = append(traces, nemesis.Trace{})
		return json.Unmarshal(text, &traces[len(traces)-1])
	}, "SELECT rowid + 1, json FROM traces WHERE run = ? AND rowid >= ? ORDER BY rowid", run, first)
	return traces, next, err
}
