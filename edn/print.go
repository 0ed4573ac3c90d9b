package edn

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A form that its reader would refuse is written as a string under one of
// these tags. This package reads them back as the forms they stand for.
const (
	keywordTag = "qnemesis/keyword"
	formTag    = "qnemesis/form"
)

// dialect is the reader that text is printed for.
type dialect uint8

const (
	// forParse keeps every form as Clojure printed it.
	forParse dialect = iota
	// forClojure suits clojure.edn, given a default for unknown tags.
	forClojure
	// forOlympos keeps to what every EDN reader takes.
	forOlympos
)

var (
	portableNumber = regexp.MustCompile(`^-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,3})?$`)
	clojureAtom    = regexp.MustCompile(`^(-?(0|[1-9]\d*)(N|/[1-9]\d*|(\.\d+)?([eE][-+]?\d+)?M?)|0x[0-9a-f]+|##(-?Inf|NaN)|\\([!-~]|newline|space|tab))$`)
	clojureKeyword = regexp.MustCompile(`^[-+.*!?$%&=<>\pL\d_]+(:[-.\w]+)*(/[\pL_][-+.*!?$%&=<>\pL\d_]*)?$`)
)

// isPlainName reports whether every EDN reader takes name as a symbol.
func isPlainName(name string) bool {
	namespace, rest, qualified := strings.Cut(name, "/")
	return isPlainWord(namespace) && (!qualified || isPlainWord(rest))
}

func isPlainWord(word string) bool {
	for i := range len(word) {
		c := word[i]
		letter := c|0x20 >= 'a' && c|0x20 <= 'z'
		if !letter && (i == 0 || strings.IndexByte("-0123456789.?_*+!$%&=<>", c) < 0) {
			return false
		}
	}
	return word != ""
}

func isPortableNumber(text string) bool {
	if !portableNumber.MatchString(text) {
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

func isOneToken(text string) bool {
	for i := range len(text) {
		if ednClasses[text[i]] > lastInToken {
			return false
		}
	}
	return true
}

func (d dialect) readsKeyword(name string) bool {
	if d == forParse {
		return isOneToken(name)
	}
	return isPlainName(name) || d == forClojure && clojureKeyword.MatchString(name)
}

func (d dialect) readsOther(text string) bool {
	return d == forParse || isPlainName(text) || isPortableNumber(text) ||
		d == forClojure && clojureAtom.MatchString(text)
}

func (d dialect) readsTag(tag string) bool {
	return d == forParse || d == forClojure && isPlainName(tag)
}

// String prints v so that Parse reads it back.
func (v Value) String() string { return string(v.appendEDN(nil, forParse)) }

var brackets = [...][2]string{
	KindList: {"(", ")"}, KindVector: {"[", "]"}, KindSet: {"#{", "}"}, KindMap: {"{", "}"},
}

func (v Value) appendEDN(out []byte, d dialect) []byte {
	switch v.Kind {
	case KindNil:
		return append(out, "nil"...)
	case KindString:
		return appendString(out, v.Text)
	case KindKeyword:
		if !d.readsKeyword(v.Text) {
			return appendString(append(out, "#"+keywordTag+" "...), v.Text)
		}
		out = append(out, ':')
	case KindOther:
		if !d.readsOther(v.Text) {
			return v.appendWrapped(out)
		}
	case KindTagged:
		if !d.readsTag(v.Text) {
			return v.appendWrapped(out)
		}
		return v.Items[0].appendEDN(append(out, "#"+v.Text+" "...), d)
	case KindList, KindVector, KindSet, KindMap:
		out = append(out, brackets[v.Kind][0]...)
		for i, item := range v.Items {
			if i > 0 {
				out = append(out, ' ')
			}
			out = item.appendEDN(out, d)
		}
		return append(out, brackets[v.Kind][1]...)
	}
	return append(out, v.Text...)
}

func (v Value) appendWrapped(out []byte) []byte {
	return appendString(append(out, "#"+formTag+" "...), v.String())
}

// appendString uses only the escapes that EDN and JSON share.
func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch i := strings.IndexRune("\"\\\n\r\t", r); {
		case i >= 0:
			out = append(out, '\\', `"\nrt`[i])
		case r < ' ' || r == '\uFFFD':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, string(r)...)
		}
	}
	return append(out, '"')
}

func (v Value) appendJSON(out []byte) []byte {
	switch v.Kind {
	case KindNil:
		return append(out, "null"...)
	case KindBool, KindInt:
		return append(out, v.Text...)
	case KindTagged:
		return v.Items[0].appendJSON(out)
	case KindMap:
		out = append(out, '{')
		for i := 0; i+1 < len(v.Items); i += 2 {
			out = appendString(separate(out, i), v.Items[i].Name())
			out = v.Items[i+1].appendJSON(append(out, ':'))
		}
		return append(out, '}')
	case KindList, KindVector, KindSet:
		out = append(out, '[')
		for i, item := range v.Items {
			out = item.appendJSON(separate(out, i))
		}
		return append(out, ']')
	}
	if v.Kind == KindOther && strings.IndexAny(v.Text, "-0123456789") == 0 && json.Valid([]byte(v.Text)) {
		return append(out, v.Text...)
	}
	return appendString(out, v.Text)
}

func separate(out []byte, position int) []byte {
	if position > 0 {
		return append(out, ',')
	}
	return out
}

// String prints the op as one line of a history.
func (op Op) String() string { return string(op.Append(nil)) }

// Append prints the op at the end of out, so that ParseOps reads it back.
func (op Op) Append(out []byte) []byte {
	out = append(out, '{')
	if op.Index != Absent {
		out = append(strconv.AppendInt(append(out, ":index "...), op.Index, 10), ", "...)
	}
	if op.Time != Absent {
		out = append(strconv.AppendInt(append(out, ":time "...), int64(op.Time), 10), ", "...)
	}
	out = append(append(out, ":type :"...), op.Type.String()...)
	if op.Process == Nemesis {
		out = append(out, ", :process :nemesis"...)
	} else if op.Process >= 0 {
		out = strconv.AppendInt(append(out, ", :process "...), op.Process, 10)
	}
	f := Keyword(op.F)
	if !isPlainName(op.F) {
		f = String(op.F)
	}
	out = f.appendEDN(append(out, ", :f "...), forParse)
	if !op.Value.IsZero() {
		out = op.Value.appendEDN(append(out, ", :value "...), forParse)
	}
	if op.Decision != 0 {
		out = strconv.AppendInt(append(out, ", :decision "...), op.Decision, 10)
	}
	if op.Errored {
		out = append(out, ", :error true"...)
	}
	return append(out, '}')
}
