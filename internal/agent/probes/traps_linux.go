package probes

import (
	"strings"
	"time"

	"qnemesis/internal/agent/observe"
)

// Arm makes the next event of a kind one that is Tripped, and says whether it
// will. If the trap freezes the process, the event also has a Thaw.
func (p *Probes) Arm(wanted observe.Trap) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || !p.gives(wanted.Kind) {
		return false
	}
	armed := trap{Action: tell}
	if wanted.After != "" {
		armed.After, armed.Within = idOf(wanted.After), uint64(max(wanted.Within, 0))
	}
	if wanted.Freeze {
		armed.Action = stop
	}
	if wanted.Freeze && (p.watchdog == nil || !p.watchdog.alive()) {
		var err error
		if p.watchdog, err = startWatchdog(p.config.Watchdog, p.kernel); err != nil {
			p.sink.Problem("nothing is frozen, because the watchdog can't start: %v", err)
			return false
		}
	}
	return p.kernel.armed.Put(idOf(wanted.Kind), armed) == nil
}

func (p *Probes) gives(kind string) bool {
	if _, ok := parseDetail(kind); ok {
		return p.files != nil
	}
	return p.uprobe != nil && strings.HasPrefix(kind, functionPrefix) // its binary may be probed later
}

// Disarm undoes Arm.
func (p *Probes) Disarm(kind string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		_ = p.kernel.armed.Delete(idOf(kind)) // an unwanted freeze is released at once
	}
}

// Note tells the traps when another source's kind last happened.
func (p *Probes) Note(kind string, at time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed && !strings.HasPrefix(kind, functionPrefix) && !strings.HasPrefix(kind, filePrefix) {
		_ = p.kernel.pasts.Put(idOf(kind), past{At: uint64(at)}) // at worst a trap doesn't trip
	}
}

// Last is when a kind last happened, thinned or not, or 0 if that isn't known.
func (p *Probes) Last(kind string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	var last past
	if !p.closed {
		_ = p.kernel.pasts.Lookup(idOf(kind), &last)
	}
	return time.Duration(last.At)
}

// Holds says whether a probe has frozen a process, and nobody has since released, paused or killed it.
func (p *Probes) Holds(pid int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	var current hit
	if p.closed || p.kernel.slot.Lookup(uint32(0), &current) != nil {
		return false
	}
	// A probe takes the slot, sends the signal, and only then says whose it is.
	return current.Frozen != 0 && (current.PID == 0 || int(current.PID) == pid)
}
