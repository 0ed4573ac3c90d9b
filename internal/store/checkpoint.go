package store

import (
	"bufio"
	"cmp"
	"database/sql"
	"io"
	"slices"
)

const partBytes = 64 << 10

// SaveCheckpoint stores what save writes, which must hold the effect of all
// that the campaign has journalled. After an error the last checkpoint stays.
func (s *Store) SaveCheckpoint(c Campaign, save func(io.Writer) error) error {
	return s.transact(func(tx *writer) error {
		parts := &partWriter{tx: tx, campaign: c}
		buffered := bufio.NewWriterSize(parts, partBytes)
		if err := save(buffered); err != nil {
			return err
		}
		if err := buffered.Flush(); err != nil {
			return err
		}
		if err := tx.exec("DELETE FROM checkpoint_parts WHERE name = ? AND strategy = ? AND number >= ?", c.Name, c.Strategy, parts.written); err != nil {
			return err
		}
		return tx.exec("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, (SELECT coalesce(max(seq), 0) FROM journal))", c.Name, c.Strategy)
	})
}

type partWriter struct {
	tx       *writer
	campaign Campaign
	written  int
}

func (w *partWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, partBytes) {
		// Most of a big checkpoint is the same as the last, and is left where it is.
		err := w.tx.exec(`INSERT INTO checkpoint_parts VALUES (?, ?, ?, ?)
			ON CONFLICT DO UPDATE SET bytes = excluded.bytes WHERE bytes != excluded.bytes`, w.campaign.Name, w.campaign.Strategy, w.written, part)
		if err != nil {
			return 0, err
		}
		w.written++
	}
	return len(data), nil
}

// LoadCheckpoint gives load a campaign's last checkpoint, if it has one.
func (s *Store) LoadCheckpoint(c Campaign, load func(io.Reader) error) error {
	var taken bool
	err := s.readers.QueryRow("SELECT EXISTS (SELECT 1 FROM checkpoints WHERE name = ? AND strategy = ?)", c.Name, c.Strategy).Scan(&taken)
	if err != nil {
		return err
	}
	rows, err := s.readers.Query("SELECT bytes FROM checkpoint_parts WHERE name = ? AND strategy = ? ORDER BY number", c.Name, c.Strategy)
	if err != nil {
		return err
	}
	defer rows.Close()
	parts := &partReader{rows: rows}
	// Without its bytes, one that was taken must not pass for one that never was.
	if found, err := parts.next(); err != nil || !found && !taken {
		return err
	}
	return load(parts)
}

// CheckpointBytes returns the size of a campaign's last checkpoint.
func (s *Store) CheckpointBytes(c Campaign) (size int, err error) {
	err = s.readers.QueryRow("SELECT coalesce(sum(length(bytes)), 0) FROM checkpoint_parts WHERE name = ? AND strategy = ?", c.Name, c.Strategy).Scan(&size)
	return size, err
}

type partReader struct {
	rows *sql.Rows
	left []byte
}

func (r *partReader) next() (found bool, err error) {
	if !r.rows.Next() {
		return false, r.rows.Err()
	}
	err = r.rows.Scan(&r.left)
	return err == nil, err
}

func (r *partReader) Read(into []byte) (int, error) {
	if len(r.left) == 0 {
		if found, err := r.next(); !found {
			return 0, cmp.Or(err, io.EOF)
		}
	}
	n := copy(into, r.left)
	r.left = r.left[n:]
	return n, nil
}
