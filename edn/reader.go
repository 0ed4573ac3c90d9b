package edn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Reader reads a history of any length: ops one after another, or inside
// vectors or lists, as maps or as records.
type Reader struct {
	s opScanner
	// source is nil once s holds the end of the input.
	source io.Reader
	// end closes the vector or list being read, or is 0 outside one.
	end byte
	// lines counts the lines that have left the buffer.
	lines int
	ops   int
	err   error
	// last is the text of the op that was read last.
	last []byte
}

// NewReader returns a Reader of the ops in source.
func NewReader(source io.Reader, format Format) *Reader {
	return &Reader{s: opScanner{scanner: newScanner(nil, format)}, source: source}
}

// ParseOps reads the ops in text. With an error, it returns the ops before it.
func ParseOps(text []byte, format Format) ([]Op, error) {
	const typicalOpBytes = 64
	r := Reader{s: opScanner{scanner: newScanner(bytes.TrimPrefix(text, utf8BOM), format)}}
	ops := make([]Op, 0, len(text)/typicalOpBytes)
	for {
		op, err := r.Read()
		if errors.Is(err, io.EOF) {
			return ops, nil
		} else if err != nil {
			return ops, err
		}
		ops = append(ops, op)
	}
}

// Read returns the next op, or io.EOF after the last. Any other error is a
// *SyntaxError or the source's own, and every later call repeats it.
func (r *Reader) Read() (op Op, err error) {
	for r.err == nil {
		start, end := r.s.pos, r.end
		err = r.scan(&op)
		switch {
		case err == nil:
			r.ops++
			return op, nil
		case r.s.atEnd() && r.source != nil:
			r.s.pos, r.end = start, end
			r.err = r.fill()
		case errors.Is(err, io.EOF):
			r.err = err
		default:
			r.err = r.syntaxError(err)
		}
	}
	return Op{}, r.err
}

// Line returns the line that has been reached: after a Read, the one on which its op ends.
func (r *Reader) Line() int { return r.lines + r.s.line(r.s.pos) }

// Last returns the op that Read just gave, as a map of all its keys. It is nil if that is beyond Parse's limits.
func (r *Reader) Last() Value {
	format := EDN
	if r.s.isJSON() {
		format = JSON
	}
	op, _ := parse(r.last, format)
	return op
}

func (r *Reader) syntaxError(cause error) error {
	return &SyntaxError{Cause: cause, Line: r.Line(), Ops: r.ops}
}

func (r *Reader) scan(op *Op) error {
	s := &r.s
	for {
		c, err := s.peek(0)
		switch {
		case err != nil && r.end == 0 && errors.Is(err, ErrTruncated):
			return io.EOF
		case err != nil:
			return err
		case c == '{':
			return r.scanOp(op)
		case r.end != 0 && c == r.end:
			r.end = 0
			s.pos++
		case r.end == 0 && s.classes[c] == opener:
			r.end = closerOf[c]
			s.pos++
		case s.classes[c] == hash && (s.atTag() || s.pos+1 == len(s.data)):
			s.token(1)
			if _, err := s.peek(0); err != nil {
				return err
			}
		default:
			return fmt.Errorf("expected an op, found %.40q", s.token(1))
		}
	}
}

func (r *Reader) scanOp(op *Op) error {
	s := &r.s
	start := s.pos
	err := s.op(op)
	r.last = s.data[start:min(s.pos, len(s.data))]
	if err != nil && s.atEnd() {
		if r.source == nil && r.swallowsAnOp(start) {
			s.pos = start
			return errors.New("op that is never closed")
		}
		// A token that was cut short is not a bad token.
		return ErrTruncated
	}
	if err == nil && s.isJSON() && !json.Valid(s.data[start:s.pos]) {
		s.pos = start
		return errors.New("op that is not valid JSON")
	}
	return err
}

// swallowsAnOp reports whether the unfinished op at start runs over a line that
// begins a whole op, no further indented. Then the input wasn't just cut off.
func (r *Reader) swallowsAnOp(start int) bool {
	// Each try may read to the end of the input.
	const maxTries = 3
	data, tries := r.s.data, 0
	column := max(1, start-bytes.LastIndexByte(data[:start], '\n')-1)
	_, later, _ := bytes.Cut(data[start:], []byte{'\n'})
	for ; len(later) > 0 && tries < maxTries; _, later, _ = bytes.Cut(later, []byte{'\n'}) {
		text := bytes.TrimLeft(later, " \t")
		if len(text) == 0 || len(later)-len(text) > column || text[0] != '{' && text[0] != '#' {
			continue
		}
		tries++
		inner := opScanner{scanner: scanner{data: text, classes: r.s.classes, pos: bytes.IndexByte(text, '{')}}
		if inner.pos >= 0 && inner.op(new(Op)) == nil {
			return true
		}
	}
	return false
}

// fill drops what has been read, and at least doubles what hasn't.
func (r *Reader) fill() error {
	const chunk = 64 << 10
	s := &r.s
	first, rest := s.data == nil, s.data[s.pos:]
	if len(rest) >= MaxOpBytes {
		_, _ = s.peek(0)
		return r.syntaxError(fmt.Errorf("op longer than %d MiB", MaxOpBytes>>20))
	}
	r.lines += bytes.Count(s.data[:s.pos], []byte{'\n'})
	buffer := s.data[:cap(s.data)]
	if size := max(chunk, 2*len(rest)); size > len(buffer) {
		buffer = make([]byte, size)
	}
	kept := copy(buffer, rest)
	for kept < len(buffer) && r.source != nil {
		n, err := r.source.Read(buffer[kept:])
		kept += n
		if errors.Is(err, io.EOF) {
			r.source = nil
		} else if err != nil {
			r.source = failingReader{err}
			if kept == len(rest) {
				return err
			}
			break
		}
	}
	s.data, s.pos, s.forms = buffer[:kept], 0, 0
	if first && bytes.HasPrefix(s.data, utf8BOM) {
		s.pos = len(utf8BOM)
	}
	return nil
}

// failingReader holds a source's error back until the ops before it are read.
type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }
