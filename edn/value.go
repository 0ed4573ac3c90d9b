// Package edn reads whatever Clojure prints, within limits, and writes EDN.
package edn

import (
	"strconv"
	"strings"
)

// Kind says which form a Value is.
type Kind uint8

// The kinds of Value. Other is any atom kept only as its printed text: a
// symbol, ratio, decimal, character or regex.
const (
	KindNil Kind = iota
	KindBool
	KindInt
	KindString
	KindKeyword
	KindOther
	KindList
	KindVector
	KindSet
	KindMap
	KindTagged
)

// Value is one form. The zero Value is nil.
type Value struct {
	Kind Kind
	// Text is a string's contents, a keyword's name, a tag without its #, or
	// any other atom as printed.
	Text string
	// Items are a collection's elements, a map's keys and values in turn, or
	// the one form after a tag.
	Items []Value
}

// Keyword returns :name.
func Keyword(name string) Value { return Value{Kind: KindKeyword, Text: name} }

// String returns a string.
func String(text string) Value { return Value{Kind: KindString, Text: text} }

// Int returns an integer.
func Int(n int64) Value { return Value{Kind: KindInt, Text: strconv.FormatInt(n, 10)} }

// Bool returns true or false.
func Bool(b bool) Value { return Value{Kind: KindBool, Text: strconv.FormatBool(b)} }

// Vector returns a vector of items.
func Vector(items ...Value) Value { return Value{Kind: KindVector, Items: items} }

// Set returns a set of items, which must differ.
func Set(items ...Value) Value { return Value{Kind: KindSet, Items: items} }

// Map returns a map of keys and values, given in turn.
func Map(keysAndValues ...Value) Value { return Value{Kind: KindMap, Items: keysAndValues} }

// Name returns a keyword's name or a string's contents, since JSON can't tell
// them apart, and any other form as printed.
func (v Value) Name() string {
	if v.Kind == KindKeyword || v.Kind == KindString {
		return v.Text
	}
	return v.String()
}

// IsZero reports whether v is nil.
func (v Value) IsZero() bool { return v.Kind == KindNil }

// String prints v as EDN.
func (v Value) String() string {
	var out strings.Builder
	v.print(&out)
	return out.String()
}

var brackets = map[Kind][2]string{
	KindList: {"(", ")"}, KindVector: {"[", "]"}, KindSet: {"#{", "}"}, KindMap: {"{", "}"},
}

func (v Value) print(out *strings.Builder) {
	switch v.Kind {
	case KindNil:
		out.WriteString("nil")
	case KindString:
		out.WriteString(strconv.Quote(v.Text))
	case KindKeyword:
		out.WriteString(":" + v.Text)
	case KindTagged:
		out.WriteString("#" + v.Text + " ")
		v.Items[0].print(out)
	case KindList, KindVector, KindSet, KindMap:
		out.WriteString(brackets[v.Kind][0])
		for i, item := range v.Items {
			if i > 0 {
				out.WriteByte(' ')
			}
			item.print(out)
		}
		out.WriteString(brackets[v.Kind][1])
	default:
		out.WriteString(v.Text)
	}
}
