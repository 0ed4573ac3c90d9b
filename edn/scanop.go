package edn

import (
	"errors"
	"fmt"
	"time"
)

// field is a key of an op that is read rather than skipped.
type field uint16

const (
	indexField field = 1 << iota
	timeField
	typeField
	processField
	fField
	valueField
	decisionField
	errorField
	exceptionField
)

func fieldNamed(name []byte) field {
	switch string(name) {
	case "index":
		return indexField
	case "time":
		return timeField
	case "type":
		return typeField
	case "process":
		return processField
	case "f":
		return fField
	case "value":
		return valueField
	case "decision":
		return decisionField
	case "error":
		return errorField
	case "exception":
		return exceptionField
	}
	return 0
}

// inOp is the depth of an op's keys and values.
const inOp = 1

// opScanner reads ops. It allocates only for a new :f and a nemesis's :value.
type opScanner struct {
	scanner
	// names caches recent values of :f.
	names [32]string
}

// op reads the op whose { comes next.
func (s *opScanner) op(op *Op) error {
	*op = Op{Index: Absent, Time: Absent, Process: OtherProcess}
	start := s.pos
	s.pos++
	var seen field
	var key, form, value []byte
	for {
		last := form
		var err error
		if key, err = s.entry(); err != nil {
			return err
		} else if key == nil {
			break
		}
		if len(last) > 0 && last[0] == ':' && key[0] != ':' && s.continuesKeyword(key) {
			continue
		}
		if form, err = s.entry(); err != nil {
			return err
		} else if form == nil {
			s.pos = start
			return errOddMap
		}
		f := fieldNamed(nameOf(key))
		if seen&f != 0 {
			return fmt.Errorf("duplicate key %s", key)
		}
		seen |= f
		if f == valueField {
			value = form
		} else if err := s.set(op, f, form); err != nil {
			return err
		}
	}
	err := s.complete(op, seen, value)
	if err != nil {
		s.pos = start
	}
	return err
}

// entry consumes an op's next key or value and returns its text, or nil at the op's end.
func (s *opScanner) entry() ([]byte, error) {
	data, table, pos := s.data, s.classes, s.pos
	for pos < len(data) && table[data[pos]] == space {
		pos++
	}
	s.pos = pos
	if pos < len(data) && table[data[pos]] == plain {
		return s.token(1), nil
	}
	if done, err := s.closes('}', inOp); done || err != nil {
		return nil, err
	}
	start := s.pos
	err := s.skip(inOp)
	return data[start:s.pos], err
}

// continuesKeyword reports whether the word just read, in a key's place after
// a keyword, is more of that keyword: (keyword "a b") prints as :a b.
func (s *opScanner) continuesKeyword(word []byte) bool {
	before := s.data[s.pos-len(word)-2:]
	return s.classes[word[0]] == plain && before[1] == ' ' && before[0] != ','
}

// nameOf returns a keyword's name or a string's raw contents, and otherwise nil.
func nameOf(form []byte) []byte {
	switch form[0] {
	case ':':
		return form[1:]
	case '"':
		return form[1 : len(form)-1]
	}
	return nil
}

func (s *opScanner) set(op *Op, f field, form []byte) (err error) {
	switch f {
	case indexField:
		op.Index, err = s.count(":index", form)
	case timeField:
		var nanoseconds int64
		nanoseconds, err = s.count(":time", form)
		op.Time = time.Duration(nanoseconds)
	case typeField:
		op.Type, err = opType(form)
	case processField:
		if n, ok := integer(form); ok && n >= 0 {
			op.Process = n
		} else if string(nameOf(form)) == "nemesis" {
			op.Process = Nemesis
		}
	case fField:
		op.F, err = s.name(form)
	case decisionField:
		if n, ok := integer(form); ok {
			op.Decision = n
		}
	case errorField, exceptionField:
		op.Errored = op.Errored || !s.isNil(form)
	}
	return err
}

func (s *opScanner) count(key string, form []byte) (int64, error) {
	if n, ok := integer(form); ok && n >= Absent {
		return n, nil
	}
	if s.isNil(form) {
		return Absent, nil
	}
	return 0, fmt.Errorf("%s %.40s is not a natural number", key, form)
}

func opType(form []byte) (OpType, error) {
	switch string(nameOf(form)) {
	case "invoke":
		return Invoke, nil
	case "ok":
		return OK, nil
	case "fail":
		return Fail, nil
	case "info":
		return Info, nil
	}
	return 0, fmt.Errorf(":type %.40s is not invoke, ok, fail or info", form)
}

// name returns the Name of a form.
func (s *opScanner) name(form []byte) (string, error) {
	name := nameOf(form)
	cached := &s.names[(len(form)+int(form[len(form)/2]))%len(s.names)]
	if len(name) > 0 && *cached == string(name) {
		return *cached, nil
	}
	v, err := s.reread(form)
	if isPlainName(v.Text) {
		*cached = v.Text
	}
	return v.Name(), err
}

// reread builds the Value of a form that was skipped.
func (s *opScanner) reread(form []byte) (Value, error) {
	inner := scanner{data: form, classes: s.classes, forms: s.forms}
	v, err := inner.value(inOp)
	s.forms = inner.forms
	return v, err
}

func (s *opScanner) complete(op *Op, seen field, value []byte) (err error) {
	switch {
	case seen&typeField == 0:
		return errors.New("op without a :type")
	case op.Process != Nemesis:
		op.Decision = 0
	case value != nil:
		op.Value, err = s.reread(value)
	}
	return err
}
