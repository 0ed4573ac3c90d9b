package store

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"qnemesis/internal/must"
)

// Without these locks, another process would take itself for the last, and delete the log.
func TestSyncKeepsSQLitesLocks(t *testing.T) {
	s := open(t, t.TempDir())
	must.Do(s.Sync())
	for _, path := range []string{s.path, s.path + "-shm"} {
		file := must.Get(os.Open(path))
		defer file.Close()
		// Unlike F_GETLK, this sees the locks of its own process.
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		must.Do(unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock))
		if lock.Type == unix.F_UNLCK {
			t.Errorf("%s is no longer locked", path)
		}
	}
}
