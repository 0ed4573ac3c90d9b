package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/internal/powercut"
	"qnemesis/nemesis"
)

// holdReader keeps a read open, as a slow report does.
func holdReader(t *testing.T, s *Store) {
	tx := must.Get(s.readers.Begin())
	t.Cleanup(func() { must.Do(tx.Rollback()) })
	must.Do(tx.QueryRow("SELECT count(*) FROM runs").Scan(new(int)))
}

func TestPowerCut(t *testing.T) {
	for name, test := range map[string]struct {
		linked bool
		// readers is how many of the store's own connections are busy.
		readers int
		secure  func(*Store) error
	}{
		"after Sync":                         {secure: (*Store).Sync},
		"after Sync, with every reader busy": {secure: (*Store).Sync, readers: maxReaders},
		"after Sync, through a link":         {secure: (*Store).Sync, linked: true},
		"after Close":                        {secure: (*Store).Close},
	} {
		t.Run(name, func(t *testing.T) {
			const data = "new/data"
			disk := powercut.NewDisk(t)
			dir := filepath.Join(disk.Dir, data)
			other := open(t, dir)
			if test.linked {
				dir = t.TempDir()
				must.Do(os.Symlink(other.path, filepath.Join(dir, databaseFile)))
			}
			s := open(t, dir)
			must.Do(s.Backfill())
			holdReader(t, other)
			for range test.readers {
				holdReader(t, s)
			}
			must.Do(s.Save(Update{Run: "kept", Setup: &nemesis.Setup{Name: "a"}}))
			must.Do(test.secure(s))
			must.Do(other.Save(Update{Run: "unsynced", Setup: &nemesis.Setup{Name: "a"}}))

			after := open(t, filepath.Join(disk.Cut(), data))
			if _, err := after.Setup("kept"); err != nil {
				t.Errorf("the power cut lost a run: %v", err)
			}
			if _, err := after.Setup("unsynced"); !errors.Is(err, ErrNoRun) {
				t.Skipf("the cut proved nothing, because something else synced the disk (%v)", err)
			}
		})
	}
}
