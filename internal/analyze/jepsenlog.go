package analyze

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"qnemesis/edn"
)

// logHeader is what Jepsen's log says of its test, beside the ops.
type logHeader struct {
	splitter  logSplitter
	isJepsens bool
	started   bool
	clock     logClock
	// test is the printed test map, and whatever else came before the start.
	test    []byte
	verdict logVerdict
	// unreadOp is the first line that has the look of an op, but was not read as one.
	unreadOp int
}

var (
	testNodes       = regexp.MustCompile(`(?m)^[ {]:nodes\s+(\[[^\]]*\]|\([^)]*\))`)
	testConcurrency = regexp.MustCompile(`(?m)^[ {]:concurrency (\d+)`)
	likeAnOp        = regexp.MustCompile(`:(?:invoke|ok|fail|info)\b`)
)

// opText takes a line of the log, and returns the part that may be an op, with its time.
func (h *logHeader) opText(line []byte, number int) (text []byte, at time.Duration, err error) {
	entry := h.splitter.split(line, !h.started)
	h.isJepsens = h.isJepsens || entry.logger != ""
	text, at = cutLead(entry.message)
	isStart := entry.logger != "" && bytes.Contains(text[:min(len(text), longestPrefix)], []byte("Relative time begins now"))
	isOp := (entry.logger == "util" || entry.logger == "print") && len(text) > 0 &&
		(hasType(text) || opStart.Match(text) && bytes.IndexByte(text, '\t') >= 0)
	switch {
	case isStart && h.started:
		return nil, 0, errors.New("analyze takes one test at a time, and a second begins")
	case !isStart && !isOp:
		return nil, 0, h.note(entry, number)
	}
	h.started = true
	if stamp, stamped := entry.stamp(); stamped && (at == edn.Absent || h.clock.began.IsZero()) {
		at = max(at, h.clock.since(stamp, number))
	}
	if isStart {
		return nil, 0, nil
	}
	return text, at, nil
}

func (h *logHeader) note(entry logLine, number int) error {
	const maxTestBytes = 1 << 20
	if h.unreadOp == 0 && likeAnOp.Match(entry.message) {
		h.unreadOp = number
	}
	if h.started {
		return h.verdict.add(entry, number)
	}
	if len(h.test)+len(entry.message) < maxTestBytes {
		h.test = append(append(h.test, entry.message...), '\n')
	}
	return nil
}

// end is called after the last line. A log is refused if it gave no op.
func (h *logHeader) end(ops, lines int) error {
	switch {
	case ops > 0:
		return h.verdict.endEntry()
	case !h.isJepsens:
		return errors.New("expected a history on line 1, as EDN, JSON, history.txt or jepsen.log")
	case h.unreadOp > 0:
		return fmt.Errorf("no op is in a known layout, not even that on line %d: use history.edn", h.unreadOp)
	}
	return fmt.Errorf("the log ends on line %d without an op: use history.edn, if the test got as far as writing one", lines)
}

func (h *logHeader) nodes() (nodes []string) {
	if match := testNodes.FindSubmatch(h.test); match != nil {
		for _, node := range readForm(match[1]).Items {
			nodes = append(nodes, node.Name())
		}
	}
	return nodes
}

func (h *logHeader) concurrency() (threads int) {
	if match := testConcurrency.FindSubmatch(h.test); match != nil {
		threads, _ = strconv.Atoi(string(match[1]))
	}
	return threads
}

// readLogHeader reads a jepsen.log as far as the start of its test.
func readLogHeader(path string) (h logHeader, err error) {
	text, err := openText(path)
	if err != nil {
		return h, fmt.Errorf("%s: %w", path, err)
	}
	defer text.close()
	for err == nil && !h.started {
		var line []byte
		if line, _, err = text.readLine(edn.MaxOpBytes); err == nil {
			_, _, err = h.opText(line, text.line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return h, fmt.Errorf("%s: %w", path, err)
	}
	return h, nil
}
