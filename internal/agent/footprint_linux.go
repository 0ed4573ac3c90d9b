package agent

import (
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// unmapUsedCode lets go of the code that has run so far. Starting touches that of every command, and
// the kernel maps much around each page. What the agent needs comes back from the page cache.
func unmapUsedCode() {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	program, _ := self.Executable()
	mappings, _ := self.ProcMaps()
	for _, m := range mappings {
		if m.Pathname == program && m.Perms.Execute && !m.Perms.Write {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED)
		}
	}
}
