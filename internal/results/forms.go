package results

import (
	"bytes"
	"iter"
	"slices"
	"strconv"

	"qnemesis/edn"
)

// form is the text of a form. Results can be too big to build, so they are only ever split.
type form []byte

// items yields what a collection or a record holds: a map's keys and values in turn.
func (f form) items() iter.Seq[form] {
	return func(yield func(form) bool) {
		for rest := f.inside(); ; {
			item, after, err := edn.Cut(rest)
			if rest = after; err != nil || !yield(item) {
				return
			}
		}
	}
}

// opener returns the position of a collection's bracket, or -1.
func (f form) opener() int {
	if len(f) == 0 || bytes.IndexByte([]byte("#{[("), f[0]) < 0 {
		return -1
	}
	at := bytes.IndexAny(f, `{[("`)
	if at < 0 || f[at] == '"' {
		return -1
	}
	return at
}

func (f form) inside() []byte {
	if at := f.opener(); at >= 0 {
		return f[at+1:]
	}
	return nil
}

func (f form) isMap() bool {
	at := f.opener()
	return at >= 0 && f[at] == '{' && !bytes.HasPrefix(f, []byte("#{"))
}

func (f form) hasItems() bool {
	_, _, err := edn.Cut(f.inside())
	return err == nil
}

// elements are the items of any collection but a map.
func (f form) elements() iter.Seq[form] {
	if f.isMap() {
		return form(nil).items()
	}
	return f.items()
}

// value is nil for a form that is missing or too big.
func (f form) value() edn.Value {
	value, _ := edn.Parse(f)
	return value
}

func (f form) isKeyword() bool { return len(f) > 1 && f[0] == ':' }

// name is a keyword's name without its namespace, as Clojure gives it.
func (f form) name() string {
	if _, name, qualified := bytes.Cut(f, []byte("/")); qualified {
		return string(name)
	}
	return string(f[1:])
}

type entry struct{ key, value form }

// entries is a map, in the order in which it was printed.
type entries []entry

// entries returns nil for any form but a map.
func (f form) entries() (found entries) {
	if !f.isMap() {
		return nil
	}
	var key form
	for item := range f.items() {
		if key == nil {
			key = item
		} else {
			found, key = append(found, entry{key, item}), nil
		}
	}
	return found
}

func (m entries) get(key string) form {
	if i := slices.IndexFunc(m, func(e entry) bool { return string(e.key) == key }); i >= 0 {
		return m[i].value
	}
	return nil
}

func (f form) integer() (n int64, ok bool) {
	n, err := strconv.ParseInt(string(f), 10, 64)
	return n, err == nil
}
