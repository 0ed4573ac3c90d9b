package hunt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// clockSlack allows for file systems whose times are coarse.
const clockSlack = 2 * time.Second

// storeMarks are files of which a test's store has at least one.
var storeMarks = []string{"jepsen.log", "test.jepsen", "history.edn"}

// dropStore removes the folder that a run gave as its store. That is only the test's word, and hunts run as root.
// So the folder must look like a store, hold nothing from before the command began, and overlap no store that is kept.
func dropStore(folder string, began time.Time, kept []string) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	old := func(entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err != nil || info.ModTime().Before(began.Add(-clockSlack))
	}
	within := func(inner, outer string) bool {
		return strings.HasPrefix(filepath.Clean(inner)+"/", filepath.Clean(outer)+"/")
	}
	switch {
	case !filepath.IsAbs(folder) || !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(storeMarks, e.Name()) }):
		return fmt.Errorf("%s doesn't look like a test's store", folder)
	case slices.ContainsFunc(entries, old):
		return fmt.Errorf("%s has files from before the run", folder)
	case slices.ContainsFunc(kept, func(other string) bool { return within(other, folder) || within(folder, other) }):
		return fmt.Errorf("%s overlaps a folder that is kept", folder)
	}
	return os.RemoveAll(folder)
}
