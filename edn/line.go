package edn

import "bytes"

// Line returns the line on which a form begins, in text that Parse accepts.
// The path holds its position among the Items of each collection around it.
func Line(text []byte, path ...int) int {
	s := newScanner(bytes.TrimPrefix(text, utf8BOM), EDN)
	for _, position := range path {
		if c, err := s.peek(0); err != nil || s.classes[c] != opener {
			break
		}
		s.pos++
		for range position {
			_ = s.skip(0)
		}
	}
	_, _ = s.peek(0)
	return s.line(s.pos)
}
