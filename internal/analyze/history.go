package analyze

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"qnemesis/edn"
)

// Format is a way that a history is saved.
type Format string

// The formats. A file's contents decide, not its name.
const (
	EDN  Format = "edn"
	JSON Format = "json"
	// Table is history.txt.
	Table Format = "txt"
	// Log is jepsen.log, or Jepsen's console output.
	Log Format = "log"
)

var (
	jsonLogStart = regexp.MustCompile(`^\s*\{.*"logger_name"`)
	jsonStart    = regexp.MustCompile(`^[\s\[]*\{\s*"[^"]*"\s*:`)
	ednStart     = regexp.MustCompile(`^(?:[\s,\[\]()]|;.*)*(?:[{#^]|$)`)
)

func formatOf(start []byte) (Format, error) {
	switch {
	case bytes.HasPrefix(start, []byte("JEPSEN")):
		return "", errors.New("this is Jepsen's binary store file: use the history.edn or jepsen.log beside it")
	case jsonLogStart.Match(start):
		return Log, nil
	case jsonStart.Match(start):
		return JSON, nil
	case ednStart.Match(start):
		return EDN, nil
	case opStart.Match(bytes.TrimSpace(start)), lead.Match(bytes.TrimSpace(start)):
		return Table, nil
	}
	return Log, nil
}

// history is a file that can be read more than once.
type history struct {
	name, path string
	format     Format
}

// reading is what a pass over a history found beside its ops.
type reading struct {
	format Format
	// cutOff says where the history stops short, if it does.
	cutOff error
	header logHeader
}

func (h history) eachOp(ctx context.Context, visit func(edn.Op) error) (reading, error) {
	return h.eachOpInFull(ctx, func(op edn.Op, _ func() edn.Value) error { return visit(op) })
}

// visitor can also ask for its op as a map, with all that the history says of it.
type visitor func(op edn.Op, inFull func() edn.Value) error

func (h history) eachOpInFull(ctx context.Context, visit visitor) (reading, error) {
	text, err := openText(h.path)
	if err != nil {
		return reading{}, fmt.Errorf("%s: %w", h.name, err)
	}
	defer text.close()
	read, err := readOps(ctx, text, visit)
	if err != nil {
		return read, fmt.Errorf("%s: %w", h.name, err)
	}
	return read, nil
}

type opReader interface {
	Read() (edn.Op, error)
	Line() int
	Last() edn.Value
}

func readOps(ctx context.Context, text *textFile, visit visitor) (read reading, err error) {
	start, err := text.Peek(bufferBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return read, err
	}
	if read.format, err = formatOf(start); err != nil {
		return read, err
	}
	var reader opReader = &lineReader{text: text, isLog: read.format == Log, header: &read.header}
	if format, ok := map[Format]edn.Format{EDN: edn.EDN, JSON: edn.JSON}[read.format]; ok {
		reader = edn.NewReader(text, format)
	}
	inFull := reader.Last
	for ops := 0; ; ops++ {
		const opsPerCheck = 4096
		op, err := reader.Read()
		switch {
		case errors.Is(err, edn.ErrTruncated):
			read.cutOff = err
			return read, nil
		case errors.Is(err, io.EOF):
			if text.packed != nil && text.packed.cutOff {
				read.cutOff = fmt.Errorf("unexpected end of the gzip file, after %d whole ops", ops)
			}
			return read, nil
		case err != nil:
			return read, err
		case ops%opsPerCheck == 0 && ctx.Err() != nil:
			return read, ctx.Err()
		}
		if err := visit(op, inFull); err != nil {
			return read, &edn.SyntaxError{Cause: err, Line: reader.Line(), Ops: ops}
		}
	}
}
