package agent

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// memoryLimit makes the collector work harder before the heap grows large.
	memoryLimit = 24 << 20
	// timerSlack, in nanoseconds, slows the runtime's monitor thread, which
	// otherwise wakes every 20 µs and takes the core from the database.
	timerSlack = "1000000"
)

// ShrinkFootprint tunes this whole process to take little from the system that it observes.
func ShrinkFootprint() {
	debug.SetMemoryLimit(memoryLimit)
	unmapUsedCode()
	// With more, each wake-up also wakes a thread that looks for work.
	runtime.GOMAXPROCS(1)
	threads, _ := os.ReadDir("/proc/self/task") // later ones inherit the slack
	for _, thread := range threads {
		_ = os.WriteFile("/proc/"+thread.Name()+"/timerslack_ns", []byte(timerSlack), 0) // it needs CAP_SYS_NICE
	}
}
