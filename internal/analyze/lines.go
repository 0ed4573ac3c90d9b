package analyze

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/results"
)

// opStart matches a process and the start of a type.
var opStart = regexp.MustCompile(`^(\d+|:?[a-z-]+)[ \t]+:[a-z]`)

// lead matches what some versions and tools put before an op's process: a time, an index, or both.
var lead = regexp.MustCompile(`^((?:\[[^\]]{1,40}\]\s*|\([^)]{1,40}\)\s*|\+?\d[\w.:,-]*\s+){1,3}?)(?:\d+|:?nemesis)[ \t]+:[a-z]`)

// cutLead returns an op without its lead, and the time in that if it is one with a unit, such as [1.5s].
func cutLead(line []byte) (op []byte, at time.Duration) {
	if hasType(line) && line[0] != '[' && line[0] != '(' {
		return line, edn.Absent
	}
	match := lead.FindSubmatch(line)
	if match == nil {
		return line, edn.Absent
	}
	written := strings.ReplaceAll(string(bytes.Trim(match[1], "[]() \t")), " ", "")
	at, err := time.ParseDuration(written)
	if err != nil || at < 0 || written == "0" {
		at = edn.Absent
	}
	return line[len(match[1]):], at
}

// lineReader reads the ops that Jepsen prints one to a line, in history.txt and in its log:
// a process, a type, an :f, a value and perhaps an error.
type lineReader struct {
	text   *textFile
	isLog  bool
	header *logHeader
	ops    int
	// inError says that the last op had an error, whose text may run over more lines.
	inError bool
	// last is the last op, and value the text of its value.
	last  edn.Op
	value []byte
}

func (r *lineReader) Last() edn.Value {
	op, k := r.last, edn.Keyword
	return edn.Map(k("time"), edn.Int(int64(op.Time)), k("process"), edn.Int(op.Process), k("type"), k(op.Type.String()), k("f"), k(op.F), k("value"), readForm(r.value))
}

func (r *lineReader) Line() int { return r.text.line }

func (r *lineReader) Read() (edn.Op, error) {
	for {
		line, ended, err := r.text.readLine(edn.MaxOpBytes)
		if errors.Is(err, io.EOF) && r.isLog {
			err = cmp.Or(r.header.end(r.ops, r.text.line), err)
		}
		if err != nil {
			return edn.Op{}, err
		}
		op, found, err := r.opIn(line, ended)
		switch {
		case errors.Is(err, results.ErrRepeated):
			return op, err // it has a line of its own
		case err != nil:
			return op, &edn.SyntaxError{Cause: err, Line: r.text.line, Ops: r.ops}
		case found:
			r.ops++
			r.inError, r.last = op.Errored, op
			return op, nil
		}
	}
}

func (r *lineReader) opIn(line []byte, ended bool) (op edn.Op, found bool, err error) {
	var at time.Duration
	if !r.isLog {
		line, at = cutLead(bytes.TrimSpace(line))
	} else if line, at, err = r.header.opText(line, r.text.line); err != nil {
		return op, false, err
	}
	line = bytes.TrimSpace(line)
	if len(line) == 0 {
		return op, false, nil
	}
	isOp := opStart.Match(line) && (line[0] == ':' || isDigit(line[0]) || hasType(line))
	switch {
	case isOp:
		op, r.value, err = parseOpLine(line, ended)
	case !ended && (isDigit(line[0]) || line[0] == ':' || line[0] == '['):
		err = edn.ErrTruncated
	case !r.isLog && !r.inError:
		err = fmt.Errorf("expected an op, found %.40q", line)
	}
	if err != nil && isOp && !ended {
		err = edn.ErrTruncated
	}
	op.Time = at
	return op, isOp, err
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

var opTypes = map[string]edn.OpType{":invoke": edn.Invoke, ":ok": edn.OK, ":fail": edn.Fail, ":info": edn.Info}

func hasType(line []byte) bool {
	_, rest := cutWord(line)
	word, _ := cutWord(rest)
	_, ok := opTypes[string(word)]
	return ok
}

func cutWord(text []byte) (word, rest []byte) {
	if end := bytes.IndexAny(text, " \t"); end >= 0 {
		return text[:end], bytes.TrimLeft(text[end:], " \t")
	}
	return text, nil
}

func parseOpLine(line []byte, ended bool) (op edn.Op, value []byte, err error) {
	op = edn.Op{Index: edn.Absent, Process: edn.OtherProcess}
	process, rest := cutWord(line)
	if n, err := strconv.ParseInt(string(process), 10, 64); err == nil {
		op.Process = n
	} else if string(bytes.TrimPrefix(process, []byte(":"))) == "nemesis" {
		op.Process = edn.Nemesis
	}
	opType, rest := cutWord(rest)
	var known bool
	if op.Type, known = opTypes[string(opType)]; !known {
		return op, nil, fmt.Errorf(":type %.40s is not invoke, ok, fail or info", opType)
	}
	// Old versions of Jepsen, and terminals, put spaces for tabs.
	tabbed := bytes.IndexByte(rest, '\t') >= 0
	f, rest := cutColumn(rest, tabbed)
	value, problem := cutColumn(rest, tabbed)
	if len(value) == 0 {
		return op, nil, errors.New("op without an :f and a value")
	}
	if _, _, err := edn.Cut(value); !ended && err != nil {
		return op, nil, err
	}
	op.F, op.Errored = readForm(f).Name(), len(problem) > 0
	if op.Process == edn.Nemesis {
		op.Value = readForm(value)
	}
	return op, value, nil
}

func cutColumn(text []byte, tabbed bool) (column, rest []byte) {
	if tabbed {
		column, rest, _ = bytes.Cut(text, []byte{'\t'})
	} else if form, after, err := edn.Cut(text); err == nil {
		column, rest = form, after
	} else {
		column = text
	}
	return bytes.TrimSpace(column), bytes.TrimSpace(rest)
}

// readForm keeps as text what Clojure printed for people only.
func readForm(text []byte) edn.Value {
	if value, err := edn.Parse(text); err == nil {
		return value
	}
	return edn.String(string(bytes.ToValidUTF8(text, nil)))
}
