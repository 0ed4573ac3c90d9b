package analyze

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"time"
)

// longestPrefix bounds what may come before a line's message.
const longestPrefix = 512

var (
	// logger matches the file's layout ("jepsen.util: ") and the console's ("jepsen.util - " or "jepsen.util ").
	logger = regexp.MustCompile(`(?:^|[\s\]])jepsen\.([a-z][a-z.-]*)(?::| -)? `)
	// wrapped matches up to the start of one of Jepsen's layouts: the console's, the file's, or that of old versions.
	wrapped = regexp.MustCompile(`^(.*)(?:(?:INFO|WARN|ERROR) +\[\d{4}-[^\]]*\].*|\d{4}-\d\d-\d\d [\d:,.]+(?:\{[^}]*\})?\s+(?:INFO|WARN|ERROR)\s+\[[^\]]*\] |(?:INFO|WARN) +)jepsen\.`)
	colours = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")
	// variable matches the parts of a harness's prefix that differ between lines.
	variable = regexp.MustCompile(`\w+|\s+`)
)

// logLine is a line of the log. Its logger is empty unless it is one of Jepsen's namespaces.
type logLine struct {
	// outer is a harness's prefix, and prefix is Jepsen's own.
	outer, prefix, message []byte
	logger                 string
}

// stamp prefers Jepsen's time, since a harness may read lines long after they were written.
func (l logLine) stamp() (time.Time, bool) {
	if stamp, ok := stampIn(l.prefix, time.Time{}); ok {
		return stamp, true
	}
	return stampIn(l.outer, time.Time{})
}

// logSplitter splits lines, and learns the prefix that a harness such as a CI server puts on all of them.
type logSplitter struct{ harness *regexp.Regexp }

// split learns a prefix only while mayLearn, or when a known one has changed.
func (s *logSplitter) split(line []byte, mayLearn bool) (entry logLine) {
	line = plainLine(line)
	if s.harness != nil {
		entry.outer = s.harness.Find(line)
	}
	if entry.outer == nil && (mayLearn || s.harness != nil) {
		if match := wrapped.FindSubmatch(line[:min(len(line), longestPrefix)]); match != nil && len(match[1]) > 0 {
			entry.outer, s.harness = match[1], shapeOf(match[1])
		}
	}
	line = line[len(entry.outer):]
	if at := logger.FindSubmatchIndex(line[:min(len(line), longestPrefix)]); at != nil {
		entry.prefix, entry.logger, line = line[:at[0]], string(line[at[2]:at[3]]), line[at[1]:]
	}
	entry.message = line
	return entry
}

// plainLine undoes what JSON logging, a terminal or a web page did to a line.
func plainLine(line []byte) []byte {
	var entry struct {
		Time    string `json:"@timestamp"`
		Logger  string `json:"logger_name"`
		Message string `json:"message"`
	}
	if bytes.HasPrefix(line, []byte(`{"`)) && json.Unmarshal(line, &entry) == nil {
		line = fmt.Appendf(nil, "%s %s: %s", entry.Time, entry.Logger, entry.Message)
	}
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = colours.ReplaceAll(line, nil)
	}
	return bytes.ReplaceAll(line, []byte("\u00a0"), []byte(" "))
}

// shapeOf matches prefixes with the same punctuation. It leaves the indentation that follows one.
func shapeOf(prefix []byte) *regexp.Regexp {
	marks := bytes.TrimRight(prefix, " \t")
	pattern := variable.ReplaceAllStringFunc(regexp.QuoteMeta(string(bytes.Runes(marks))), func(run string) string {
		if len(bytes.TrimSpace([]byte(run))) == 0 {
			return `\s+`
		}
		return `\w+`
	})
	return regexp.MustCompile(fmt.Sprintf(`^%s\s{0,%d}`, pattern, len(prefix)-len(marks)))
}
