package edn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	olympos "olympos.io/encoding/edn"
)

// Format is a way of writing documents and ops down.
type Format uint8

// The formats. JSON has strings where EDN has keywords.
const (
	EDN Format = iota
	JSON
)

// Marshal prints a document by its edn or json struct tags. clojure.edn can
// read the EDN, if it has a default for unknown tags.
func (f Format) Marshal(document any) ([]byte, error) {
	if f == JSON {
		return json.Marshal(document)
	}
	text, err := olympos.Marshal(document)
	if err != nil {
		return nil, err
	}
	v, err := Parse(text)
	return v.appendEDN(text[:0], forClojure), err
}

// Unmarshal fills in the document that into points to. The text is held to
// this package's limits, no field may be given twice, and a Value in the
// document may be any form.
func (f Format) Unmarshal(text []byte, into any) error {
	v, err := parse(text, f)
	if err != nil {
		return err
	}
	if key, found := f.repeatedKey(v, reflect.TypeOf(into)); found {
		return fmt.Errorf("duplicate key %s", key.excerpt())
	}
	if f == JSON {
		err = json.Unmarshal(bytes.TrimPrefix(text, utf8BOM), into)
	} else {
		err = f.decode(v, into)
	}
	var syntax *json.SyntaxError
	if err == nil || errors.As(err, &syntax) {
		return err
	}
	return f.blame(v, reflect.TypeOf(into).Elem(), err)
}

func (f Format) decode(v Value, into any) error {
	if f == JSON {
		return json.Unmarshal(v.appendJSON(nil), into)
	}
	return olympos.Unmarshal(v.appendEDN(nil, forOlympos), into)
}

// blame names the part of v that doesn't fit the type, which olympos doesn't:
// it narrows v to the first key or element that fails alone, and so on down.
func (f Format) blame(v Value, document reflect.Type, cause error) error {
	var path []string
	fails := func() bool { return f.decode(v, reflect.New(document).Interface()) != nil }
	part := &v
	for part.Kind >= KindList && part.Kind <= KindMap {
		whole, width := *part, 1
		if whole.Kind == KindMap {
			width = 2
		}
		at := -width
		for part.Items = nil; !fails() && at+width < len(whole.Items); {
			at += width
			part.Items = whole.Items[at : at+width]
		}
		if at < 0 || !fails() {
			*part = whole
			break
		}
		if width == 2 {
			path = append(path, whole.Items[at].excerpt())
		} else {
			path = append(path, fmt.Sprint(at))
		}
		part = &part.Items[width-1]
	}
	return fmt.Errorf("%s at [%s]: %w", part.excerpt(), strings.Join(path, " "), plainCause(cause))
}

// plainCause words a decoder's complaint without Go's types.
func plainCause(cause error) error {
	var (
		fromEDN  *olympos.UnmarshalTypeError
		fromJSON *json.UnmarshalTypeError
		fromTag  olympos.UnknownTagError
		wanted   reflect.Type
	)
	switch {
	case errors.As(cause, &fromEDN):
		wanted = fromEDN.Type
	case errors.As(cause, &fromJSON):
		wanted = fromJSON.Type
	case errors.As(cause, &fromTag):
		return errors.New("this form is not allowed here")
	default:
		return cause
	}
	name, known := map[reflect.Kind]string{
		reflect.Bool: "true or false", reflect.Int: "an integer", reflect.Int64: "an integer", reflect.Float64: "a number",
		reflect.String: "a string", reflect.Slice: "a list", reflect.Struct: "a map", reflect.Map: "a map",
	}[wanted.Kind()]
	if !known {
		return cause
	}
	return errors.New("expected " + name)
}

func (v Value) excerpt() string { return fmt.Sprintf("%.60s", v.String()) }

// MarshalEDN prints v for olympos.io/encoding/edn, with the forms that it
// would refuse wrapped in a tagged string.
func (v Value) MarshalEDN() ([]byte, error) { return v.appendEDN(nil, forOlympos), nil }

// UnmarshalEDN reads any form.
func (v *Value) UnmarshalEDN(text []byte) (err error) {
	*v, err = parse(text, EDN)
	return err
}

// MarshalJSON prints keywords and map keys as strings, and lists and sets as arrays.
func (v Value) MarshalJSON() ([]byte, error) { return v.appendJSON(nil), nil }

// UnmarshalJSON reads any JSON value, keeping the order of an object's keys.
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	*v, err = parse(text, JSON)
	return err
}
