package store

import "qnemesis/nemesis"

// Traces returns a run's traces, in the order that they were saved. With ErrDamaged come those that are sound.
func (s *Store) Traces(run string) ([]nemesis.Trace, error) {
	traces, _, err := s.TracesFrom(run, 0)
	return traces, err
}

// TracesFrom is Traces from position first on. It also returns the position to ask for next time.
func (s *Store) TracesFrom(run string, first int64) (traces []nemesis.Trace, next int64, err error) {
	traces, last, err := records(s, run, "trace", decodeTrace, "finding, json FROM traces WHERE run = ? AND rowid >= ? ORDER BY rowid", first)
	if last == 0 {
		return traces, first, err
	}
	return traces, last + 1, err
}
