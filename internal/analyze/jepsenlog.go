package analyze

import (
	"bytes"
	"encoding/json"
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
	isJepsens bool
	// began is the history's time 0, by the control node's clock.
	began   time.Time
	started bool
	// test is the printed test map, and whatever else came before the start.
	test  []byte
	valid edn.Value
}

var (
	// logger matches the file's layout ("jepsen.util: ") and the console's ("jepsen.util - " or "jepsen.util ").
	logger          = regexp.MustCompile(`(?:^|[\s\]])jepsen\.([a-z][a-z.-]*)(?::| -)? `)
	testNodes       = regexp.MustCompile(`(?m)^[ {]:nodes\s+(\[[^\]]*\]|\([^)]*\))`)
	testConcurrency = regexp.MustCompile(`(?m)^[ {]:concurrency (\d+)`)
	verdictLines    = map[string]edn.Value{
		"Everything looks good!": edn.Bool(true), "Analysis invalid!": edn.Bool(false), "Errors occurred during analysis": unknown,
	}
)

// logLine is a line of the log. Its logger is empty unless it is one of Jepsen's namespaces.
type logLine struct {
	prefix, message []byte
	logger          string
}

func splitLogLine(line []byte) logLine {
	const longestPrefix = 256
	var entry struct {
		Time    string `json:"@timestamp"`
		Logger  string `json:"logger_name"`
		Message string `json:"message"`
	}
	if bytes.HasPrefix(line, []byte(`{"`)) && json.Unmarshal(line, &entry) == nil {
		line = fmt.Appendf(nil, "%s %s: %s", entry.Time, entry.Logger, entry.Message)
	}
	// A log that was copied from a web page has no-break spaces.
	line = bytes.ReplaceAll(line, []byte("\u00a0"), []byte(" "))
	at := logger.FindSubmatchIndex(line[:min(len(line), longestPrefix)])
	if at == nil {
		return logLine{message: line}
	}
	return logLine{prefix: line[:at[0]], logger: string(line[at[2]:at[3]]), message: line[at[1]:]}
}

// opText takes a line of the log, and returns the part that may be an op, with its time.
func (h *logHeader) opText(line []byte) (text []byte, at time.Duration, err error) {
	entry := splitLogLine(line)
	h.isJepsens = h.isJepsens || entry.logger != ""
	isStart := entry.logger != "" && bytes.HasPrefix(entry.message, []byte("Relative time begins now"))
	isOp := (entry.logger == "util" || entry.logger == "print") && len(entry.message) > 0 &&
		(hasType(entry.message) || opStart.Match(entry.message) && bytes.IndexByte(entry.message, '\t') >= 0)
	switch {
	case isStart && h.started:
		return nil, 0, errors.New("analyze takes one test at a time, and a second begins")
	case !isStart && !isOp:
		h.note(entry.message)
		return nil, 0, nil
	}
	stamp, stamped := stampIn(entry.prefix, time.Time{})
	if h.started = true; h.began.IsZero() {
		h.began = stamp
	}
	if isStart {
		return nil, 0, nil
	}
	if !stamped {
		return entry.message, edn.Absent, nil
	}
	return entry.message, max(0, stamp.Sub(h.began)), nil
}

func (h *logHeader) note(message []byte) {
	const maxTestBytes = 1 << 20
	if !h.started && len(h.test)+len(message) < maxTestBytes {
		h.test = append(append(h.test, message...), '\n')
	}
	for words, valid := range verdictLines {
		if bytes.HasPrefix(message, []byte(words)) || bytes.Contains(message, []byte("\n"+words)) {
			h.valid = valid
		}
	}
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
			_, _, err = h.opText(line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return h, fmt.Errorf("%s: %w", path, err)
	}
	return h, nil
}
