package load

import (
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// watched is ten seconds on four cores.
func watched(busyCores float64, running uint64) Use {
	cores := map[int64]procfs.CPUStat{0: {}, 1: {}, 2: {}, 3: {}}
	var meter Meter
	meter.add(procfs.Stat{}, procfs.Stat{CPU: cores, CPUTotal: procfs.CPUStat{User: 1000}})
	meter.add(procfs.Stat{CPU: cores}, procfs.Stat{CPU: cores, ProcessesRunning: running + 1, CPUTotal: procfs.CPUStat{
		User: 6 * busyCores, System: 3 * busyCores, Steal: busyCores, Idle: 40 - 10*busyCores,
	}})
	return meter.Read()
}

func TestAMachineWithRoomBearsMore(t *testing.T) {
	if use := watched(1, 1); use.Overloaded() || use.Cores() != 4 || use.Share() != 0.25 || use.Bears(2) != 6 {
		t.Errorf("got %+v, which bears %d", use, use.Bears(2))
	}
}

func TestAnOverloadCountsTheProcessesThatWait(t *testing.T) {
	use := watched(4, 12)
	if warning := use.Warning(8, "--workers"); !use.Overloaded() || !strings.Contains(warning, "4 cores were 100% used") || !strings.Contains(warning, "--workers 2 to 6, not 8") {
		t.Errorf("got %+v: %s", use, warning)
	}
	if use.Since(use).Overloaded() || (*Meter)(nil).Read().Known() {
		t.Error("nothing measured says something")
	}
}
