// Package edn reads whatever Clojure prints, within limits, and writes EDN.
//
// [ParseOps] and [Reader] read Jepsen histories, [Parse] reads one form, and a
// [Format] moves Go structs to and from EDN or JSON. No input can exhaust the
// stack, and an error in the text is a [SyntaxError] that gives its line.
package edn

import "strconv"

// Kind says which form a Value is.
type Kind uint8

// The kinds of Value. Other is any atom kept only as its printed text: a
// symbol, ratio, decimal, character or regex. So is a map inside another form
// that Clojure printed beyond repair, such as {:a 1, ...}.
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

// Get returns what a map holds under the keyword or string name.
func (v Value) Get(name string) (Value, bool) {
	for i := 0; v.Kind == KindMap && i+1 < len(v.Items); i += 2 {
		if v.Items[i].Name() == name {
			return v.Items[i+1], true
		}
	}
	return Value{}, false
}
