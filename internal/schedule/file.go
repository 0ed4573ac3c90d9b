package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"qnemesis/edn"
)

const (
	// defaultTail follows the last op of a file that has no :until.
	defaultTail = 10 * time.Second
	maxTime     = 365 * 24 * time.Hour
)

// seconds prints a time exactly, with no more digits than it needs.
func seconds(t time.Duration) string {
	whole := fmt.Sprintf("%d.%09d", t/time.Second, t%time.Second)
	return strings.TrimSuffix(strings.TrimRight(whole, "0"), ".")
}

// String is the op's line in a file.
func (o Op) String() string {
	text := "{:at " + seconds(o.At)
	if !o.onlyFreezes() {
		text += " :f " + o.F.String()
	}
	if !o.Value.IsZero() {
		text += " :value " + o.Value.String()
	}
	text += flag("offered?", o.Offered) + flag("heals?", o.Heals)
	if on := o.On; on != nil {
		text += " :on {:kind " + edn.String(on.Kind).String()
		if on.Node != "" {
			text += " :node " + edn.String(on.Node).String()
		}
		text += flag("freeze?", on.Freeze) + "}"
	}
	return text + "}"
}

func flag(name string, set bool) string {
	if set {
		return " :" + name + " true"
	}
	return ""
}

// String is the text of the schedule's file.
func (s Schedule) String() string {
	var entries, ops []string
	if s.Finding != "" {
		entries = append(entries, ":finding "+edn.String(s.Finding).String())
	}
	if s.Signature != "" {
		entries = append(entries, ":signature "+edn.String(s.Signature).String())
	}
	if !s.Target.IsZero() {
		entries = append(entries, ":target "+s.Target.String(), fmt.Sprint(":seed ", s.Seed))
	}
	for _, op := range s.Ops {
		ops = append(ops, op.String())
	}
	entries = append(entries, ":until "+seconds(s.Until), ":ops ["+strings.Join(ops, "\n       ")+"]")
	return "{" + strings.Join(entries, "\n ") + "}\n"
}

// Save writes the schedule's file, and any folders that it needs.
func (s Schedule) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(";; A qnemesis schedule. Times are seconds since the run began.\n"+s.String()), 0o640)
}

// Load reads a schedule's file.
func Load(path string) (Schedule, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Schedule{}, err
	}
	s, err := Parse(text)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return s, err
}

// Parse reads the text of a schedule's file.
func Parse(text []byte) (s Schedule, err error) {
	form, err := edn.Parse(text)
	if err != nil {
		return s, err
	}
	file := fieldsOf(form, "finding", "signature", "target", "seed", "until", "ops")
	file.require("ops")
	s = Schedule{Finding: file.text("finding"), Signature: file.text("signature"), Until: file.time("until")}
	s.Target = file.of("target", edn.KindMap, "a map")
	s.Seed, _ = strconv.ParseInt(cmp.Or(file.of("seed", edn.KindInt, "an integer").Text, "1"), 10, 64)
	var last, waits time.Duration
	for i, item := range file.of("ops", edn.KindVector, "a vector").Items {
		op, err := parseOp(item)
		if err == nil && op.At < last {
			err = errors.New("it is earlier than the op before it")
		}
		if err != nil {
			return s, fmt.Errorf("op %d: %w", i+1, err)
		}
		if op.On != nil {
			waits += Patience
		}
		s.Ops, last = append(s.Ops, op), op.At
	}
	if s.Until = cmp.Or(s.Until, last+waits+defaultTail); s.Until < last {
		file.fail(":until is before the last op, at %s", seconds(last))
	}
	return s, file.err
}

func parseOp(form edn.Value) (Op, error) {
	entry := fieldsOf(form, "at", "f", "value", "offered?", "heals?", "on")
	entry.require("at")
	op := Op{At: entry.time("at"), F: entry.get("f"), Value: entry.get("value"), Offered: entry.flag("offered?"), Heals: entry.flag("heals?")}
	if op.Heals && !op.Offered {
		entry.fail(":heals? is only for an op with :offered? true")
	}
	if form := entry.get("on"); !form.IsZero() {
		on := fieldsOf(form, "kind", "node", "freeze?")
		on.require("kind")
		if op.On = (&Event{on.text("kind"), on.text("node"), on.flag("freeze?")}); on.err != nil {
			entry.fail(":on: %w", on.err)
		}
	}
	if op.On == nil || !op.On.Freeze {
		entry.require("f")
	}
	return op, entry.err
}

// fields reads a map, and keeps the first thing wrong with it.
type fields struct {
	form edn.Value
	err  error
}

// fieldsOf refuses other keys, since a misspelt one would change the schedule in silence.
func fieldsOf(form edn.Value, keys ...string) *fields {
	f := &fields{form: form}
	if form.Kind != edn.KindMap {
		f.fail("expected a map, not %.60s", form)
		return f
	}
	for entry := range slices.Chunk(form.Items, 2) {
		if !slices.Contains(keys, entry[0].Name()) {
			f.fail("unknown key %.60s; the keys are :%s", entry[0], strings.Join(keys, " :"))
		}
	}
	return f
}

func (f *fields) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

func (f *fields) get(key string) edn.Value {
	value, _ := f.form.Get(key)
	return value
}

func (f *fields) require(key string) {
	if f.get(key).IsZero() {
		f.fail(":%s is missing", key)
	}
}

func (f *fields) of(key string, kind edn.Kind, expected string) edn.Value {
	value := f.get(key)
	if !value.IsZero() && value.Kind != kind {
		f.fail(":%s is %.60s; it must be %s", key, value, expected)
		return edn.Value{}
	}
	return value
}

func (f *fields) text(key string) string { return f.of(key, edn.KindString, "a string").Text }

func (f *fields) flag(key string) bool {
	return f.of(key, edn.KindBool, "true or false").Text == "true"
}

func (f *fields) time(key string) time.Duration {
	value := f.get(key)
	if value.IsZero() {
		return 0
	}
	t, err := time.ParseDuration(value.String() + "s")
	if err != nil || strings.Trim(value.Text, "0123456789.") != "" || t > maxTime {
		f.fail(":%s is %.60s; it must be seconds since the run began, such as 2.5", key, value)
	}
	return t
}
