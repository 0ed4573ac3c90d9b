package server

import (
	"crypto/rand"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/powercut"
	"qnemesis/internal/store"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

func TestPowerCutWhileACampaignAndAReaderAreStuck(t *testing.T) {
	disk := powercut.NewDisk(t)
	s := must.Get(New(Config{Data: disk.Dir}))
	defer func() { must.Do(s.Close()) }()
	start := func(name string) {
		setup := nemesis.Setup{Name: name, Nodes: []string{"n1"}, Concurrency: 1, Strategy: nemesis.Jepsen}
		must.Get(s.startRun(must.Get(encode(store.Start, setup)), edn.EDN))
	}

	start("stuck")
	stuck := s.activeCampaigns()[0]
	stuck.mu.Lock()
	defer stuck.mu.Unlock()
	tables := must.Get(sql.Open("sqlite", filepath.Join(disk.Dir, "qnemesis.db")))
	defer tables.Close()
	reader := must.Get(tables.Begin())
	defer func() { must.Do(reader.Rollback()) }()
	must.Do(reader.QueryRow("SELECT count(*) FROM runs").Scan(new(int)))

	// Each name is written after the last has reached the disk. By the third, the sync that took the first has ended.
	names := []string{rand.Text(), rand.Text(), rand.Text()}
	for _, name := range names {
		start(name)
		testneed.Eventually(t, "a run reaches the disk", func() bool {
			time.Sleep(100 * time.Millisecond)
			return disk.Holds(name)
		})
	}

	after := must.Get(store.OpenExisting(disk.Cut()))
	defer after.Close()
	if runs := must.Get(after.Runs()); len(runs) < 2 || runs[1].Campaign.Name != names[0] {
		t.Errorf("the power cut left only %+v", runs)
	}
}
