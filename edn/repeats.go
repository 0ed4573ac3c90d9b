package edn

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// documentField is a struct's field, as a decoder knows it.
type documentField struct {
	key string
	of  reflect.Type
}

var (
	valueType = reflect.TypeFor[Value]()
	// documentFields caches fieldsOf, by Format and then by type.
	documentFields [JSON + 1]sync.Map
)

func (f Format) fieldsOf(document reflect.Type) []documentField {
	if cached, ok := documentFields[f].Load(document); ok {
		return cached.([]documentField)
	}
	var fields []documentField
	for _, field := range reflect.VisibleFields(document) {
		key, _, _ := strings.Cut(field.Tag.Get([...]string{EDN: "edn", JSON: "json"}[f]), ",")
		fields = append(fields, documentField{cmp.Or(key, field.Name), field.Type})
	}
	documentFields[f].Store(document, fields)
	return fields
}

// repeatedKey finds a key of v that would set a field of the document for the
// second time. The decoders let the last one win, and ignore case and whether a key is a string.
func (f Format) repeatedKey(v Value, document reflect.Type) (Value, bool) {
	switch kind := document.Kind(); {
	case len(v.Items) == 0 || document == valueType:
	case kind == reflect.Pointer:
		return f.repeatedKey(v, document.Elem())
	case kind == reflect.Slice, kind == reflect.Map:
		for _, item := range v.Items {
			if key, found := f.repeatedKey(item, document.Elem()); found {
				return key, true
			}
		}
	case kind == reflect.Struct && v.Kind == KindMap:
		return f.repeatedField(v.Items, f.fieldsOf(document))
	}
	return Value{}, false
}

func (f Format) repeatedField(entries []Value, fields []documentField) (Value, bool) {
	const usualFields = 32
	set := make([]int, 0, usualFields)
	for i := 0; i+1 < len(entries); i += 2 {
		at := slices.IndexFunc(fields, func(field documentField) bool { return strings.EqualFold(field.key, entries[i].Text) })
		if at < 0 {
			continue
		} else if slices.Contains(set, at) {
			return entries[i], true
		}
		set = append(set, at)
		if key, found := f.repeatedKey(entries[i+1], fields[at].of); found {
			return key, true
		}
	}
	return Value{}, false
}
