package crashes

import (
	"slices"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/finding/crashlog"
	"qnemesis/nemesis"
)

const (
	linesBefore = 10
	linesAfter  = 40
	maxLine     = 400
	// killedBy comes before the signal in the summary of a death.
	killedBy = " was killed by "
	// reportSpan is how long after its first line a crash's report is taken to go on.
	reportSpan = 300 * time.Millisecond
	// exitSpan is how long after a silenced crash, or a fatal line, an exit is put down to it.
	exitSpan = 2 * time.Second
)

// Detector turns log lines and deaths into crashes with excerpts.
type Detector struct {
	rules Rules
	sink  observe.Sink

	mu          sync.Mutex
	recent      []string
	open        *report
	excuseUntil time.Duration
	// lastWords is the headline of a fatal line, which explains an exit before lastWordsUntil.
	lastWords      string
	lastWordsUntil time.Duration
}

// report is a crash whose lines are still arriving.
type report struct {
	pattern
	at            time.Duration
	headline      string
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
	whole := crashlog.Uncoloured(strings.TrimLeft(line, "\x00"))
	hit, matched := d.rules.match(whole)
	if !matched && whole != line {
		hit, matched = d.rules.match(line) // a user's pattern may spell out the colours
	}
	if at >= d.lastWordsUntil && crashlog.IsFatal(whole) {
		d.lastWords, d.lastWordsUntil = crashlog.Headline(whole), at+exitSpan
	}
	line = clip(whole)
	// One crash often matches several built-in patterns, as when a logger panics.
	repeats := matched && d.open != nil && (hit.kind == d.open.kind || hit.builtIn && d.open.builtIn)
	if matched && !repeats {
		d.finish()
		d.begin(&report{pattern: hit, at: at, headline: crashlog.Headline(whole), before: slices.Clone(d.recent), lines: []string{line}})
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
		d.excuseUntil = r.at + exitSpan
	default:
		excerpt := strings.Join(append(r.before, r.lines...), "\n")
		d.sink.Crash(observe.Crash{At: r.at, Kind: r.kind, Summary: r.headline, Excerpt: excerpt})
	}
}

// Flush reports the crash whose lines are still being gathered, if any.
func (d *Detector) Flush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.finish()
}

// Exit reports a death, with the log's last lines. A fatal line says more than a status, so it becomes the summary.
func (d *Detector) Exit(at time.Duration, summary string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.finish()
	excused, explained := at < d.excuseUntil, at < d.lastWordsUntil
	d.excuseUntil, d.lastWordsUntil = 0, 0
	if excused || d.rules.silences(summary) {
		return
	}
	crash := observe.Crash{At: at, Kind: nemesis.Exit, Summary: summary, Excerpt: strings.Join(d.recent, "\n")}
	switch {
	case explained && strings.HasSuffix(summary, killedBy+"SIGABRT"):
		// No op explains an abort, which the summary would no longer show.
		crash.Kind, crash.Summary = "fatal", d.lastWords
	case explained && !strings.Contains(summary, killedBy):
		crash.Summary = d.lastWords
	}
	d.sink.Crash(crash)
}
