package schedule

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"qnemesis/edn"
)

// fields reads a map, and keeps the first thing wrong with it.
type fields struct {
	form edn.Value
	err  error
	// blamed is the path to the key that err is about, or empty for the whole map.
	blamed []int
}

// fieldsOf refuses other keys, since a misspelt one would change the schedule in silence.
func fieldsOf(form edn.Value, keys ...string) *fields {
	f := &fields{form: form}
	switch {
	case form.Kind == edn.KindOther && strings.HasPrefix(form.Text, "{"):
		f.err = fmt.Errorf("a key has no value in %.60s", form.Text)
	case form.Kind != edn.KindMap:
		f.err = fmt.Errorf("expected a map, not %.60s", form)
	}
	for i := 0; f.err == nil && i < len(form.Items); i += 2 {
		if key := form.Items[i]; key.Kind != edn.KindKeyword || !slices.Contains(keys, key.Text) {
			f.err, f.blamed = fmt.Errorf("unknown key %.60s; the keys are :%s", key, strings.Join(keys, " :")), []int{i}
		} else if f.position(key.Text) != i {
			f.err, f.blamed = fmt.Errorf("%v is given twice", key), []int{i}
		}
	}
	return f
}

// position is that of a key among the map's items, or -1.
func (f *fields) position(key string) int {
	for i := 0; i < len(f.form.Items); i += 2 {
		if f.form.Items[i].Name() == key {
			return i
		}
	}
	return -1
}

func (f *fields) fail(key, format string, args ...any) {
	if f.err != nil {
		return
	}
	if f.err = fmt.Errorf(format, args...); f.position(key) >= 0 {
		f.blamed = []int{f.position(key)}
	}
}

func (f *fields) get(key string) edn.Value {
	value, _ := f.form.Get(key)
	return value
}

func (f *fields) require(key string) {
	if f.get(key).IsZero() {
		f.fail(key, ":%s is missing", key)
	}
}

func (f *fields) of(key, expected string, kinds ...edn.Kind) edn.Value {
	value := f.get(key)
	if !value.IsZero() && !slices.Contains(kinds, value.Kind) {
		f.fail(key, ":%s is %.60s; it must be %s", key, value, expected)
		return edn.Value{}
	}
	return value
}

func (f *fields) text(key string) string { return f.of(key, "a string", edn.KindString).Text }

func (f *fields) flag(key string) bool {
	return f.of(key, "true or false", edn.KindBool).Text == "true"
}

func (f *fields) time(key string) time.Duration {
	return f.seconds(key, "seconds since the run began, such as 2.5", 0, maxTime)
}

func (f *fields) seconds(key, expected string, least, most time.Duration) time.Duration {
	value := f.of(key, expected, edn.KindInt, edn.KindOther)
	if value.IsZero() {
		return 0
	}
	t, err := time.ParseDuration(value.Text + "s")
	// Clojure would read 010 as octal.
	if err != nil || !decimal.MatchString(value.Text) || t < least || t > most {
		f.fail(key, ":%s is %.60s; it must be %s", key, value, expected)
	}
	return t
}

var decimal = regexp.MustCompile(`^(0|[1-9][0-9]*)(\.[0-9]*)?$`)
