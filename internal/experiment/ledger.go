package experiment

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Ledger keeps finished trials, one file each, named by all that determines
// them. Several comparisons may share it at once.
type Ledger struct {
	Dir string
	// Build identifies the code that runs the trials, and Pins replaces it for the arms that it names.
	Build string
	Pins  map[string]string
	// Fresh runs every trial again, and saves it over the old one.
	Fresh bool
}

// BuildID identifies the running program by its contents.
func BuildID() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer program.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, program)
	return fmt.Sprintf("%.6x", hash.Sum(nil)), err
}

// ledgerFormat changes whenever an older entry would be misread, since a pin outlives the code.
const ledgerFormat = 1

type ledgerKey struct {
	Format        int
	Build, Target string
	Trial         trial
}

type ledgerEntry struct {
	Key     ledgerKey
	Outcome outcome
}

func (l *Ledger) build(arm Arm) string {
	if l == nil {
		return ""
	}
	return cmp.Or(l.Pins[arm.Name], l.Build)
}

func (l *Ledger) locate(target Target, t trial) (ledgerKey, string) {
	key := ledgerKey{ledgerFormat, l.build(t.Arm), target.String(), t}
	text, _ := json.Marshal(key) // A valid plan has nothing that JSON can't hold.
	return key, filepath.Join(l.Dir, fmt.Sprintf("%.16x.json", sha256.Sum256(text)))
}

// load takes a damaged entry for a missing one, so that its trial is run again.
func (l *Ledger) load(target Target, t trial) (outcome, bool) {
	if l == nil || l.Fresh {
		return outcome{}, false
	}
	_, path := l.locate(target, t)
	var entry ledgerEntry
	text, err := os.ReadFile(path)
	ok := err == nil && json.Unmarshal(text, &entry) == nil && len(entry.Outcome.Runs) > 0
	return entry.Outcome, ok
}

func (l *Ledger) prepare() error {
	if l == nil {
		return nil
	}
	return os.MkdirAll(l.Dir, 0o755)
}

func (l *Ledger) save(target Target, t trial, o outcome) error {
	if l == nil {
		return nil
	}
	key, path := l.locate(target, t)
	file, err := os.CreateTemp(l.Dir, "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(ledgerEntry{key, o}), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
