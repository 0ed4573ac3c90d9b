package analyze

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"qnemesis/internal/agent/crashes"
	"qnemesis/internal/agent/logs"
	"qnemesis/internal/agent/observe"
	"qnemesis/nemesis"
)

const (
	maxLogLine  = 16 << 10
	maxLogKinds = 400
	// crashSpan is how long after its first line a crash's report is taken to go on.
	crashSpan = 300 * time.Millisecond
)

var launchWords = []byte(logs.LaunchWords)

type nodeLogs []*nodeLog

// nodeLog turns a saved log into the events that the agent would have sent.
type nodeLog struct {
	node, path string
	// lines and launches are apart because the system and Jepsen may write different zones.
	lines, launches stampRange
	// relaunches are the launches after the first.
	relaunches []time.Time
	// near gives a year to times that have none.
	near time.Time

	text *textFile
	// lineZero and launchZero are the history's time 0 on the two clocks.
	lineZero, launchZero time.Time
	miner                logs.Miner
	kinds                *observe.Kinds
	detector             *crashes.Detector
	sink                 crashSink
	// next is the line read ahead. It counts as written at the time of the last line that had one.
	next  string
	at    time.Duration
	ended bool
}

// openNodeLogs reads the logs once to line them up with the history, and opens them again.
func (a *analysis) openNodeLogs(ctx context.Context) (nodeLogs, error) {
	if len(a.files.nodeLogs) > 0 && !a.survey.timed() {
		a.warnings.add("the nodes' logs were left out, because the history has no times")
		return nil, nil
	}
	found := a.scanNodeLogs(ctx)
	if len(found) == 0 {
		return nil, ctx.Err()
	}
	if slices.ContainsFunc(a.survey.fs, func(f string) bool { return hasWord(f, "bump", "strobe") }) {
		a.warnings.add("the test moved the nodes' clocks, so their log lines may be out of place")
	}
	rules, err := crashes.NewRules(nil, nil)
	if err != nil {
		return nil, err
	}
	began, miner, kinds := a.findBeginning(found), logs.NewMiner(a.setup.Nodes), observe.NewKinds("log:", maxLogKinds, &problemSink{w: &a.warnings})
	for _, log := range found {
		shift := log.lines.zoneShift(began, a.survey.duration())
		log.lineZero, log.launchZero = began.Add(-shift), began.Add(-log.launches.zoneShift(began, a.survey.duration()))
		if shift != 0 {
			a.warnings.add("%s seems to be in another time zone, and was moved by %v", log.path, shift)
		} else if !log.lines.first.IsZero() && log.lines.first.After(began.Add(a.survey.duration())) {
			a.warnings.add("%s starts after the history ends", log.path)
		}
		log.miner, log.kinds, log.detector, log.at = miner, kinds, crashes.NewDetector(rules, &log.sink), -1
		if log.text, err = openText(log.path); err == nil {
			err = log.advance()
		}
		if err != nil {
			found.close()
			return nil, fmt.Errorf("%s: %w", log.path, err)
		}
	}
	return found, ctx.Err()
}

func (a *analysis) scanNodeLogs(ctx context.Context) (found nodeLogs) {
	for _, node := range slices.Sorted(maps.Keys(a.files.nodeLogs)) {
		if !slices.Contains(a.setup.Nodes, node) {
			a.warnings.add("the logs in %s were left out, because it isn't one of the nodes", node)
			continue
		}
		for _, path := range a.files.nodeLogs[node] {
			log := &nodeLog{node: node, path: path, near: cmp.Or(a.Began, a.header.clock.began)}
			lines, err := log.scan(ctx)
			switch {
			case err != nil:
				a.warnings.add("%s was left out: %v", path, err)
			case !cmp.Or(log.lines.first, log.launches.first).IsZero():
				found = append(found, log)
			case lines > 0:
				a.warnings.add("%s was left out, because none of its lines has a time in a known style", path)
			}
		}
	}
	return found
}

func (l *nodeLog) scan(ctx context.Context) (lines int, err error) {
	text, err := openText(l.path)
	if err != nil {
		return 0, err
	}
	defer text.close()
	if head, _ := text.Peek(logs.HeadBytes); logs.IsBinary(head) {
		return 0, errors.New("it is binary")
	}
	if info, err := os.Stat(l.path); err == nil {
		l.near = cmp.Or(l.near, info.ModTime())
	}
	for ctx.Err() == nil {
		line, _, err := text.readLine(maxLogLine)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		stamp, stamped := stampIn(line, l.near)
		switch {
		case !stamped:
		case !bytes.Contains(line, launchWords):
			l.lines.add(stamp)
		case l.launches.first.IsZero():
			l.near = stamp
			l.launches.add(stamp)
		default:
			l.launches.add(stamp)
			l.relaunches = append(l.relaunches, stamp)
		}
	}
	return text.line, nil
}

// advance reads ahead to the next line of the system's own.
func (l *nodeLog) advance() error {
	for {
		line, _, err := l.text.readLine(maxLogLine)
		if l.ended = err != nil; l.ended {
			l.closeCrash(0)
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		stamp, stamped := stampIn(line, l.near)
		isLaunch := stamped && bytes.Contains(line, launchWords)
		if stamped {
			at := stamp.Sub(l.lineZero)
			if isLaunch {
				at = stamp.Sub(l.launchZero)
			}
			if isLaunch || at > l.at+crashSpan {
				l.closeCrash(at)
			}
			l.at = at
		}
		if !isLaunch && len(line) > 0 {
			l.next = string(line)
			return nil
		}
	}
}

// closeCrash ends any crash's report, given when the log goes on. A panic has no time of its own, and may come
// long after the line before it, so it is left out only if the log went on before the test began.
func (l *nodeLog) closeCrash(next time.Duration) {
	l.detector.Flush()
	l.sink.settle(next >= 0)
}

// feed sends the lines up to a time. At the end of the history, any crash still being read goes too.
func (logs nodeLogs) feed(run *nemesis.Run, until time.Duration, last bool) error {
	for _, log := range logs {
		batch := nemesis.Events{Node: log.node, Through: until}
		for !log.ended && log.at <= until {
			if inDump := log.detector.Line(max(log.at, 0), log.next); !inDump && log.at >= 0 {
				if template := log.miner.Template(log.next); template != "" {
					batch.Events = append(batch.Events, nemesis.Event{Time: log.at, Kind: log.kinds.Of(template)})
				}
			}
			if err := log.advance(); err != nil {
				return fmt.Errorf("%s: %w", log.path, err)
			}
		}
		if last {
			log.closeCrash(0)
		}
		batch.Crashes, log.sink.settled = log.sink.settled, nil
		if err := run.AddEvents(nemesis.Unnumbered, batch); err != nil {
			return fmt.Errorf("%s: %w", log.path, err)
		}
	}
	return nil
}

func (logs nodeLogs) paths() []string {
	paths := []string{}
	for _, log := range logs {
		paths = append(paths, log.path)
	}
	return paths
}

func (logs nodeLogs) close() {
	for _, log := range logs {
		if log.text != nil {
			log.text.close()
		}
	}
}

// crashSink takes a Detector's crashes, which its timer may send at any time.
type crashSink struct {
	observe.Sink
	mu      sync.Mutex
	pending []nemesis.Crash
	settled []nemesis.Crash
}

func (s *crashSink) Crash(crash observe.Crash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, nemesis.Crash{Time: crash.At, Kind: crash.Kind, Summary: crash.Summary, Excerpt: crash.Excerpt})
}

func (s *crashSink) settle(keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if keep {
		s.settled = append(s.settled, s.pending...)
	}
	s.pending = nil
}

// problemSink makes a warning of the one problem that Kinds can have.
type problemSink struct {
	observe.Sink
	w    *warnings
	once sync.Once
}

func (s *problemSink) Problem(format string, args ...any) {
	s.once.Do(func() { s.w.add(format, args...) })
}
