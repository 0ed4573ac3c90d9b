package edn

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Parse reads text that holds exactly one form.
func Parse(text []byte) (Value, error) { return parse(text, EDN) }

// Cut returns the text of the first form, and what follows it. It builds
// nothing, so the form may be of any size.
func Cut(text []byte) (form, rest []byte, err error) {
	s := newScanner(text, EDN)
	if _, err = s.peek(0); err == nil {
		start := s.pos
		if err = s.skip(0); err == nil {
			return text[start:s.pos], text[s.pos:], nil
		}
	}
	return nil, text, &SyntaxError{Cause: err, Line: s.line(s.pos)}
}

func parse(text []byte, format Format) (Value, error) {
	s := newScanner(bytes.TrimPrefix(text, utf8BOM), format)
	v, err := s.only(0)
	if err != nil {
		return Value{}, &SyntaxError{Cause: err, Line: s.line(s.pos)}
	}
	return v, nil
}

func (s *scanner) only(depth int) (Value, error) {
	v, err := s.value(depth)
	if err != nil {
		return v, err
	}
	if _, err := s.peek(depth); !errors.Is(err, ErrTruncated) {
		return v, errors.New("more than one form")
	}
	return v, nil
}

func (s *scanner) value(depth int) (Value, error) {
	if depth > maxDepth {
		return Value{}, errTooDeep
	}
	if s.forms++; s.forms > maxForms {
		return Value{}, fmt.Errorf("more than %d forms", maxForms)
	}
	c, err := s.peek(depth)
	switch {
	case err != nil:
		return Value{}, err
	case c == '"':
		return s.stringValue()
	case c == '{':
		return s.mapValue(depth)
	case c == '[':
		return s.collection(KindVector, depth)
	case s.classes[c] == opener:
		return s.collection(KindList, depth)
	case s.classes[c] == plain:
		return s.atom(s.token(1)), nil
	case c == '#' && s.second() == '{':
		s.pos++
		return s.collection(KindSet, depth)
	case c == '#' && s.atTag():
		return s.tagged(depth)
	}
	start := s.pos
	err = s.skip(depth)
	return other(s.data[start:s.pos]), err
}

func other(text []byte) Value { return Value{Kind: KindOther, Text: validText(text)} }

func validText(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }

func (s *scanner) atom(token []byte) Value {
	switch {
	case token[0] == ':':
		return Keyword(validText(token[1:]))
	case s.isNil(token):
		return Value{}
	case string(token) == "true", string(token) == "false":
		return Bool(token[0] == 't')
	}
	v := other(token)
	var digits [20]byte
	if n, ok := integer(token); ok && bytes.Equal(strconv.AppendInt(digits[:0], n, 10), token) {
		v.Kind = KindInt
	}
	return v
}

func (s *scanner) isNil(token []byte) bool {
	if s.isJSON() {
		return string(token) == "null"
	}
	return string(token) == "nil"
}

// integer reads a decimal integer, with or without Clojure's N.
func integer(token []byte) (int64, bool) {
	const safeDigits = 18
	var n int64
	for i, c := range token {
		if c-'0' > 9 || i == safeDigits {
			if i == 0 && c != '-' {
				return 0, false
			}
			n, err := strconv.ParseInt(strings.TrimSuffix(string(token), "N"), 10, 64)
			return n, err == nil
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(token) > 0
}

func (s *scanner) collection(kind Kind, depth int) (Value, error) {
	v := Value{Kind: kind}
	end := closerOf[s.data[s.pos]]
	s.pos++
	base := len(s.items)
	for {
		if done, err := s.closes(end, depth); done || err != nil {
			v.Items, s.items = append(v.Items, s.items[base:]...), s.items[:base]
			return v, err
		}
		item, err := s.value(depth + 1)
		if err != nil {
			return v, err
		}
		s.items = append(s.items, item)
	}
}

func (s *scanner) mapValue(depth int) (Value, error) {
	start := s.pos
	v, err := s.collection(KindMap, depth)
	if err != nil || len(v.Items)%2 == 0 {
		return v, err
	}
	if v.Items = mendKeywords(v.Items); len(v.Items)%2 == 0 {
		return v, nil
	}
	if depth == 0 {
		s.pos = start
		return v, errOddMap
	}
	return other(s.data[start:s.pos]), nil
}

// mendKeywords rejoins map values such as (keyword "a b"), which print as :a b.
func mendKeywords(items []Value) []Value {
	mended := items[:0]
	for i := 0; i < len(items); i++ {
		item := items[i]
		if len(mended)%2 == 1 && item.Kind == KindKeyword {
			words := []string{item.Text}
			for ; i+1 < len(items) && items[i+1].Kind == KindOther && isPlainName(items[i+1].Text); i++ {
				words = append(words, items[i+1].Text)
			}
			item.Text = strings.Join(words, " ")
		}
		mended = append(mended, item)
	}
	return mended
}

func (s *scanner) tagged(depth int) (Value, error) {
	tag := validText(s.token(1)[1:])
	v, err := s.value(depth + 1)
	switch {
	case err != nil:
		return v, err
	case tag == keywordTag && v.Kind == KindString:
		return Keyword(v.Text), nil
	case tag == formTag && v.Kind == KindString:
		inner := scanner{data: []byte(v.Text), classes: s.classes, forms: s.forms}
		v, err = inner.only(depth + 1)
		s.forms = inner.forms
		if err != nil {
			return v, fmt.Errorf("bad #%s: %s", formTag, err.Error())
		}
		return v, nil
	case tag[0] == ':' && v.Kind == KindMap:
		qualifyKeys(v.Items, tag[1:])
		return v, nil
	}
	return Value{Kind: KindTagged, Text: tag, Items: []Value{v}}, nil
}

// qualifyKeys spells out the keywords of #:namespace{...}.
func qualifyKeys(items []Value, namespace string) {
	// A copy in every key would let a long namespace multiply the input's size.
	const longestNamespace = 256
	for i := 0; i < len(items) && len(namespace) <= longestNamespace; i += 2 {
		key := &items[i]
		if key.Kind == KindKeyword && !strings.Contains(key.Text, "/") {
			key.Text = namespace + "/" + key.Text
		}
	}
}

func (s *scanner) stringValue() (Value, error) {
	raw, err := s.quoted()
	if err != nil {
		return Value{}, err
	}
	if bytes.IndexByte(raw, '\\') >= 0 {
		if raw, err = unescape(raw); err != nil {
			s.pos--
		}
	}
	return String(validText(raw)), err
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func unescape(raw []byte) ([]byte, error) {
	text := make([]byte, 0, len(raw))
	for len(raw) > 0 {
		if raw[0] != '\\' {
			text, raw = append(text, raw[0]), raw[1:]
		} else if c := unescaped[raw[1]]; c != 0 {
			text, raw = append(text, c), raw[2:]
		} else if r, ok := codeUnit(raw); ok {
			raw = raw[codeUnitLen:]
			if low, _ := codeUnit(raw); utf16.DecodeRune(r, low) != utf8.RuneError {
				r, raw = utf16.DecodeRune(r, low), raw[codeUnitLen:]
			}
			text = utf8.AppendRune(text, r)
		} else {
			return nil, fmt.Errorf("bad escape %q in a string", raw[:2])
		}
	}
	return text, nil
}

const codeUnitLen = len(`\u0000`)

func codeUnit(raw []byte) (rune, bool) {
	if len(raw) < codeUnitLen || string(raw[:2]) != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(string(raw[2:codeUnitLen]), 16, 16)
	return rune(n), err == nil
}
