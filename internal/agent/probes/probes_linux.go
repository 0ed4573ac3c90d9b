package probes

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"qnemesis/internal/agent/observe"
)

const (
	refreshInterval = 100 * time.Millisecond
	// readPause gathers hits, which costs the probed process fewer wake-ups.
	readPause = 2 * time.Millisecond
	// totalRateFactor bounds all probes together, as a multiple of one probe's limit.
	totalRateFactor = 5
)

// Probes is the uprobes on one node.
type Probes struct {
	config   Config
	sink     observe.Sink
	kernel   *kernel
	ring     *ringbuf.Reader
	binaries []*target
	// background is the freezes and removals in progress.
	background sync.WaitGroup
	stopping   chan struct{}

	mu          sync.Mutex
	functions   []*function
	byKind      map[string]*function
	attachments []attachment
	second      time.Duration
	calls       int // of all functions, in second
	watchdog    *watchdog
}

// function is all the sites that give one kind of event.
type function struct {
	kind  string
	index uint32
	calls int // in the current second
	off   bool
}

// Open probes the binaries that exist. Run must be called, to release them.
func Open(config Config, sink observe.Sink) (*Probes, error) {
	k, err := loadKernel()
	if err != nil {
		return nil, err
	}
	p := &Probes{config: config, sink: sink, kernel: k, byKind: map[string]*function{}, stopping: make(chan struct{})}
	if p.ring, err = ringbuf.NewReader(k.hits); err != nil {
		return nil, k.refused(err)
	}
	for _, path := range config.Binaries {
		info, _ := os.Stat(path)
		p.binaries = append(p.binaries, &target{path: path, seen: info})
	}
	p.refresh()
	return p, nil
}

// Run reports calls until ctx ends. Then it releases any freeze and removes the probes.
func (p *Probes) Run(ctx context.Context) {
	var reading sync.WaitGroup
	reading.Go(p.read)
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for counted := uint64(0); ctx.Err() == nil; {
		select {
		case <-ticker.C:
			p.refresh()
		case <-ctx.Done():
		}
		if lost := counted; p.kernel.lost.Lookup(uint32(0), &lost) == nil {
			p.sink.Dropped(int64(lost - counted))
			counted = lost
		}
	}
	close(p.stopping)
	p.detachWhere(func(attachment) bool { return true })
	_ = p.ring.Flush()
	reading.Wait()
	p.background.Wait()
	p.close()
}

func (p *Probes) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchdog != nil {
		p.watchdog.stop()
	}
	p.byKind = nil // nothing can be armed now
	p.ring.Close()
	p.kernel.close()
}

func (p *Probes) read() {
	var record ringbuf.Record
	for {
		if err := p.ring.ReadInto(&record); err != nil {
			if !errors.Is(err, ringbuf.ErrFlushed) {
				p.sink.Problem("functions: %v", err)
			}
			return
		}
		var h hit
		if _, err := binary.Decode(record.RawSample, binary.NativeEndian, &h); err == nil {
			p.report(h)
		}
		if record.Remaining == 0 {
			time.Sleep(readPause)
		}
	}
}

func (p *Probes) report(h hit) {
	kind, wanted := p.count(h)
	event := observe.Event{At: time.Duration(h.At), Kind: kind}
	if h.Frozen != 0 {
		thaw, ranOn := make(chan time.Duration, 1), make(chan bool, 1)
		event.Thaw, event.RanOn = thaw, ranOn
		p.background.Go(func() {
			ranOn <- (&freeze{hit: h}).hold(MaxFreeze, thaw, p.stopping)
			_ = p.kernel.slot.Put(uint32(0), hit{}) // at worst there are no more freezes
		})
	}
	if wanted || h.Frozen != 0 {
		p.sink.Event(event)
	}
}

// count turns off the busiest function when it, or all together, are called too often.
func (p *Probes) count(h hit) (kind string, wanted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	called := p.functions[h.Function]
	if called.off {
		return called.kind, false
	}
	if second := time.Duration(h.At).Truncate(time.Second); second > p.second {
		p.second, p.calls = second, 0
		for _, f := range p.functions {
			f.calls = 0
		}
	}
	called.calls++
	p.calls++
	if limit := p.config.MaxRate; called.calls > limit {
		p.turnOff(called, "it was", limit)
	} else if p.calls > limit*totalRateFactor {
		busiest := slices.MaxFunc(p.functions, func(a, b *function) int { return a.calls - b.calls })
		p.turnOff(busiest, "it was the busiest when all together were", limit*totalRateFactor)
	}
	return called.kind, true
}

func (p *Probes) turnOff(f *function, why string, limit int) {
	p.sink.Problem("functions: turned off %s: %s called over %d times in a second", f.kind, why, limit)
	p.calls -= f.calls
	f.off, f.calls = true, 0
	p.background.Go(func() { p.detachWhere(func(a attachment) bool { return a.function == f }) })
}

// Arm makes the next call of a function freeze its process, and says whether
// it will. The event then has a Thaw.
func (p *Probes) Arm(kind string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.byKind[kind]
	if f == nil || f.off {
		return false
	}
	if p.watchdog == nil || !p.watchdog.alive() {
		var err error
		if p.watchdog, err = startWatchdog(p.config.Watchdog, p.kernel.slot); err != nil {
			p.sink.Problem("functions: nothing is frozen, because the watchdog can't start: %v", err)
			return false
		}
	}
	return p.kernel.armed.Put(f.index, uint32(1)) == nil
}

// Holds says whether a probe has frozen a process, and nobody has since released, paused or killed it.
func (p *Probes) Holds(pid int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	var current hit
	if p.byKind == nil || p.kernel.slot.Lookup(uint32(0), &current) != nil {
		return false
	}
	// A probe takes the slot, sends the signal, and only then says whose it is.
	return current.Frozen != 0 && (current.PID == 0 || int(current.PID) == pid)
}

// Disarm undoes Arm.
func (p *Probes) Disarm(kind string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f := p.byKind[kind]; f != nil {
		_ = p.kernel.armed.Put(f.index, uint32(0)) // an unwanted freeze is released at once
	}
}
