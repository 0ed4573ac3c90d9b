// Package load measures how busy the machine is, since a cluster that is starved of CPU looks like one that is down.
package load

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

const (
	sampleEvery = time.Second
	// overloaded is the share of the cores above which processes mostly wait for one.
	overloaded = 0.9
	// bearable is the share that leaves room for bursts, such as a JVM's start.
	bearable = 0.75
	// fewestSeconds is the least that says anything.
	fewestSeconds = 2
)

// Use is the whole machine's CPU use over some time. It is zero where there is no /proc.
type Use struct {
	Seconds float64
	// Busy and Available are core-seconds. Wanted adds those that processes spent waiting for a core.
	Busy, Available, Wanted float64
}

// Plus joins two spans.
func (u Use) Plus(v Use) Use {
	return Use{u.Seconds + v.Seconds, u.Busy + v.Busy, u.Available + v.Available, u.Wanted + v.Wanted}
}

// Since is the span from an earlier reading of a meter to this one.
func (u Use) Since(v Use) Use { return u.Plus(Use{-v.Seconds, -v.Busy, -v.Available, -v.Wanted}) }

// Known says that the span was measured.
func (u Use) Known() bool { return u.Seconds >= fewestSeconds && u.Available > 0 }

// Share is the part of the cores that was busy.
func (u Use) Share() float64 { return u.Busy / u.Available }

// Cores is how many the machine has.
func (u Use) Cores() int { return int(u.Available/u.Seconds + 0.5) }

// Overloaded says that clusters were starved.
func (u Use) Overloaded() bool { return u.Known() && u.Share() >= overloaded }

// Bears estimates how many workers fit, taking all of the use for that of the given number.
func (u Use) Bears(workers int) int {
	demand := max(u.Busy, u.Available/100)
	if u.Overloaded() {
		demand = max(demand, u.Wanted)
	}
	return max(1, int(float64(workers)*bearable*u.Available/demand))
}

// Warning says what to do about an overload, given the flag that set the workers.
func (u Use) Warning(workers int, flag string) string {
	// Full cores understate the demand, and waiting threads overstate it, as one JVM has dozens.
	count, most := fmt.Sprint(u.Bears(workers)), Use{Seconds: u.Seconds, Busy: u.Busy, Available: u.Available}.Bears(workers)
	if most > u.Bears(workers) {
		count += fmt.Sprint(" to ", most)
	}
	advice := fmt.Sprintf("It can bear about %s %s, not %d.", flag, count, workers)
	if workers == 1 {
		advice = "It can't bear even one test beside whatever else it runs."
	}
	return fmt.Sprintf("The machine is too busy: its %d cores were %.0f%% used, and starved clusters give false outages. %s", u.Cores(), 100*u.Share(), advice)
}

// Meter adds up the machine's use. A nil one reads zero.
type Meter struct {
	mu    sync.Mutex
	total Use
}

// Watch returns a meter that samples until ctx ends, or nil if the system has no /proc.
func Watch(ctx context.Context) *Meter {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	meter := &Meter{}
	go func() {
		var last procfs.Stat
		for ticks := time.Tick(sampleEvery); ctx.Err() == nil; <-ticks {
			if now, err := proc.Stat(); err == nil {
				meter.add(last, now)
				last = now
			}
		}
	}()
	return meter
}

func (m *Meter) add(last, now procfs.Stat) {
	if len(last.CPU) == 0 || len(now.CPU) == 0 {
		return
	}
	busy := func(c procfs.CPUStat) float64 { return c.User + c.Nice + c.System + c.IRQ + c.SoftIRQ + c.Steal }
	idle := func(c procfs.CPUStat) float64 { return c.Idle + c.Iowait }
	span := Use{Busy: busy(now.CPUTotal) - busy(last.CPUTotal)}
	span.Available = span.Busy + idle(now.CPUTotal) - idle(last.CPUTotal)
	span.Seconds = span.Available / float64(len(now.CPU))
	// One of the running threads is the one that asked.
	span.Wanted = max(0, float64(now.ProcessesRunning)-1) * span.Seconds
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total = m.total.Plus(span)
}

// Read returns the use since the meter started.
func (m *Meter) Read() Use {
	if m == nil {
		return Use{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}
