package crashes

import (
	"slices"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/agent/observe"
	"qnemesis/nemesis"
)

const (
	linesBefore = 10
	linesAfter  = 40
	maxLine     = 400
	// reportSpan is how long after its first line a crash's report is taken to go on.
	reportSpan = 300 * time.Millisecond
	// silencedExitSpan is how long after a silenced crash an exit is put down to it.
	silencedExitSpan = 2 * time.Second
)

// Detector turns log lines and deaths into crashes with excerpts.
type Detector struct {
	rules Rules
	sink  observe.Sink

	mu          sync.Mutex
	recent      []string
	open        *report
	excuseUntil time.Duration
}

// report is a crash whose lines are still arriving.
type report struct {
	pattern
	at            time.Duration
	before, lines []string
}

// NewDetector reports to sink the crashes that rules describe.
func NewDetector(rules Rules, sink observe.Sink) *Detector {
	return &Detector{rules: rules, sink: sink}
}

// Line takes a log line, and says whether it belongs to a stack dump or the like.
func (d *Detector) Line(at time.Duration, line string) (inDump bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	hit, matched := d.rules.match(line)
	line = clip(line)
	// One crash often matches several built-in patterns, as when a logger panics.
	repeats := matched && d.open != nil && (hit.kind == d.open.kind || hit.builtIn && d.open.builtIn)
	if matched && !repeats {
		d.finish()
		d.begin(&report{pattern: hit, at: at, before: slices.Clone(d.recent), lines: []string{line}})
	} else if d.open != nil {
		inDump = d.open.builtIn
		if len(d.open.lines) < linesAfter {
			d.open.lines = append(d.open.lines, line)
		}
	}
	if len(d.recent) == linesBefore {
		d.recent = slices.Delete(d.recent, 0, 1)
	}
	d.recent = append(d.recent, line)
	return inDump
}

func clip(line string) string {
	if len(line) > maxLine {
		line = line[:maxLine] + "…"
	}
	return strings.ToValidUTF8(line, "")
}

func (d *Detector) begin(r *report) {
	d.open = r
	time.AfterFunc(reportSpan, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.open == r {
			d.finish()
		}
	})
}

func (d *Detector) finish() {
	r := d.open
	d.open = nil
	switch {
	case r == nil:
	case d.rules.silences(r.lines...):
		d.excuseUntil = r.at + silencedExitSpan
	default:
		excerpt := strings.Join(append(r.before, r.lines...), "\n")
		d.sink.Crash(observe.Crash{At: r.at, Kind: r.kind, Summary: r.lines[0], Excerpt: excerpt})
	}
}

// Flush reports the crash whose lines are still being gathered, if any.
func (d *Detector) Flush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.finish()
}

// Exit reports a death, with the log's last lines.
func (d *Detector) Exit(at time.Duration, summary string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.finish()
	excused := at < d.excuseUntil
	d.excuseUntil = 0
	if !excused && !d.rules.silences(summary) {
		d.sink.Crash(observe.Crash{At: at, Kind: nemesis.Exit, Summary: summary, Excerpt: strings.Join(d.recent, "\n")})
	}
}
