package edn

import (
	"bytes"
	"errors"
	"fmt"
)

// The limits on what is read.
const (
	// maxDepth bounds how deeply forms nest.
	maxDepth = 512
	// maxForms bounds the forms that one input may have built into Values.
	maxForms = 1 << 20
	// MaxOpBytes bounds the text of one op that a Reader reads.
	MaxOpBytes = 64 << 20
)

// ErrTruncated is the cause of a SyntaxError when the input stops inside a form.
var ErrTruncated = errors.New("unexpected end of input")

var (
	errTooDeep = errors.New("nesting too deep")
	errOddMap  = errors.New("map with an odd number of forms")
)

// SyntaxError says what is wrong with some text, and where.
type SyntaxError struct {
	Cause error
	// Line counts from 1.
	Line int
	// Ops is how many whole ops came first.
	Ops int
}

func (e *SyntaxError) Error() string {
	message := fmt.Sprintf("%v on line %d", e.Cause, e.Line)
	switch e.Ops {
	case 0:
		return message
	case 1:
		return message + ", after 1 whole op"
	}
	return fmt.Sprintf("%s, after %d whole ops", message, e.Ops)
}

func (e *SyntaxError) Unwrap() error { return e.Cause }

// class is what a byte means at the start of a form.
type class uint8

const (
	// The classes up to lastInToken don't end a token.
	plain class = iota
	hash
	backslash
	caret
	space
	comment
	quote
	opener
	closer

	lastInToken = caret
)

type classes [256]class

var (
	ednClasses  = classify(map[class]string{hash: "#", backslash: `\`, caret: "^", space: " \t\r\n\f\v,", comment: ";", quote: `"`, opener: "([{", closer: ")]}"})
	jsonClasses = classify(map[class]string{space: " \t\r\n,:", quote: `"`, opener: "[{", closer: "]}"})
	closerOf    = [256]byte{'(': ')', '[': ']', '{': '}'}
	utf8BOM     = []byte("\xef\xbb\xbf")
)

func classify(members map[class]string) *classes {
	var table classes
	for c, chars := range members {
		for _, char := range []byte(chars) {
			table[char] = c
		}
	}
	return &table
}

// scanner walks over forms. It reads JSON too, as EDN in which a colon is
// space, and leaves JSON's stricter grammar to encoding/json.
type scanner struct {
	data    []byte
	pos     int
	classes *classes
	// forms counts the Values built.
	forms int
	// items holds those of the open collections, so that each is allocated once.
	items []Value
}

func newScanner(data []byte, format Format) scanner {
	if format == JSON {
		return scanner{data: data, classes: jsonClasses}
	}
	return scanner{data: data, classes: ednClasses}
}

func (s *scanner) isJSON() bool { return s.classes == jsonClasses }
func (s *scanner) atEnd() bool  { return s.pos >= len(s.data) }

// line returns the line of the byte at pos, or of the last byte.
func (s *scanner) line(pos int) int {
	return 1 + bytes.Count(s.data[:max(0, min(pos, len(s.data)-1))], []byte{'\n'})
}

// peek moves past space, comments, discarded forms and metadata, and returns the next byte.
func (s *scanner) peek(depth int) (byte, error) {
	for !s.atEnd() {
		c := s.data[s.pos]
		switch s.classes[c] {
		case space:
			s.pos++
		case comment:
			s.skipLine()
		case caret:
			s.pos++
			if err := s.skip(depth + 1); err != nil {
				return 0, err
			}
		case hash:
			if s.second() != '_' {
				return c, nil
			}
			s.pos += 2
			if err := s.skip(depth + 1); err != nil {
				return 0, err
			}
		default:
			return c, nil
		}
	}
	return 0, ErrTruncated
}

// second returns the byte after the next one, or a space.
func (s *scanner) second() byte {
	if s.pos+1 < len(s.data) {
		return s.data[s.pos+1]
	}
	return ' '
}

func (s *scanner) skipLine() {
	if n := bytes.IndexByte(s.data[s.pos:], '\n'); n >= 0 {
		s.pos += n
	} else {
		s.pos = len(s.data)
	}
}

// token consumes n bytes, whatever they are, and the rest of their token.
func (s *scanner) token(n int) []byte {
	data, table, start := s.data, s.classes, s.pos
	end := min(start+n, len(data))
	for end < len(data) && table[data[end]] <= lastInToken {
		end++
	}
	s.pos = end
	return data[start:end]
}

// quoted consumes a string, and returns what is between its quotes.
func (s *scanner) quoted() ([]byte, error) {
	data, start := s.data, s.pos+1
	for i := start; i < len(data); i++ {
		switch data[i] {
		case '"':
			s.pos = i + 1
			return data[start:i], nil
		case '\\':
			i++
		}
	}
	s.pos = len(data)
	return nil, ErrTruncated
}

// skip consumes one form without allocating.
func (s *scanner) skip(depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	c, err := s.peek(depth)
	if err != nil {
		return err
	}
	switch s.classes[c] {
	case quote:
		_, err = s.quoted()
	case opener:
		err = s.skipItems(depth)
	case closer:
		err = fmt.Errorf("unexpected %c", c)
	case hash:
		err = s.skipDispatch(depth)
	case backslash:
		err = s.skipCharacter()
	default:
		s.token(1)
	}
	return err
}

func (s *scanner) skipCharacter() error {
	if len(s.token(2)) < 2 {
		return ErrTruncated
	}
	return nil
}

func (s *scanner) skipItems(depth int) error {
	end := closerOf[s.data[s.pos]]
	s.pos++
	for {
		if done, err := s.closes(end, depth); done || err != nil {
			return err
		}
		if err := s.skip(depth + 1); err != nil {
			return err
		}
	}
}

// closes consumes end if it comes next.
func (s *scanner) closes(end byte, depth int) (bool, error) {
	c, err := s.peek(depth)
	if err != nil || c != end {
		return false, err
	}
	s.pos++
	return true, nil
}

// atTag reports whether the next # starts a tag, which another form follows.
func (s *scanner) atTag() bool {
	c := s.second()
	return s.classes[c] == plain && c != '\'' && c != '<'
}

func (s *scanner) skipDispatch(depth int) error {
	if s.atTag() {
		s.token(1)
		return s.skip(depth + 1)
	}
	switch s.second() {
	case '{', '"':
		s.pos++
		return s.skip(depth)
	case '<':
		return s.skipUnreadable()
	}
	// A var, ##NaN, or the bare # that *print-level* leaves.
	s.token(1)
	return nil
}

// skipUnreadable consumes #<...>, which is how older Clojures print objects.
func (s *scanner) skipUnreadable() error {
	for open := 0; !s.atEnd(); s.pos++ {
		switch s.data[s.pos] {
		case '<':
			open++
		case '>':
			if open--; open == 0 {
				s.pos++
				return nil
			}
		}
	}
	return ErrTruncated
}
