package edn

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	olympos "olympos.io/encoding/edn"
	"pgregory.net/rapid"
)

var portableAtoms = rapid.OneOf(
	rapid.Just(Value{}),
	rapid.Map(rapid.Bool(), Bool),
	rapid.Map(rapid.Int64(), Int),
	rapid.Map(rapid.String(), String),
	rapid.Map(rapid.StringMatching(`[a-z][-a-z0-9?]{0,5}(/[a-z]{1,3})?`), Keyword),
)

var clojureAtoms = rapid.OneOf(
	portableAtoms,
	rapid.Map(rapid.String(), Keyword),
	rapid.Map(rapid.SampledFrom([]string{
		"1/3", "1N", "1.5M", "1.5", "1e400", "##NaN", "0x1a", `\a`, `\(`, `\newline`, `#"a\"b"`, "#'a/b", "a.B$c__1", "...", "#<Foo x>",
	}), func(text string) Value { return other([]byte(text)) }),
)

// forms nests atoms in the given kinds. A map's keys are distinct keywords.
func forms(atoms *rapid.Generator[Value], depth int, kinds ...Kind) *rapid.Generator[Value] {
	if depth == 0 {
		return atoms
	}
	inner := forms(atoms, depth-1, kinds...)
	return rapid.OneOf(atoms, rapid.Custom(func(t *rapid.T) Value {
		v := Value{Kind: rapid.SampledFrom(kinds).Draw(t, "kind")}
		if v.Kind == KindTagged {
			v.Text = rapid.SampledFrom([]string{"inst", "object", "a.b.Record"}).Draw(t, "tag")
			v.Items = []Value{inner.Draw(t, "form")}
			return v
		}
		for i, item := range rapid.SliceOfN(inner, 0, 4).Draw(t, "items") {
			if v.Kind == KindMap {
				v.Items = append(v.Items, Keyword(fmt.Sprint("k", i)))
			}
			v.Items = append(v.Items, item)
		}
		return v
	}))
}

var (
	portableForms = forms(portableAtoms, 3, KindList, KindVector, KindMap)
	clojureForms  = forms(clojureAtoms, 3, KindList, KindVector, KindSet, KindMap, KindTagged)
)

type message struct {
	Values []Value `edn:"values" json:"values"`
	After  int     `edn:"after" json:"after"`
}

func checkRoundTrips(t interface{ Fatalf(string, ...any) }, v Value) {
	sent := message{Values: []Value{v, v}, After: 7}
	marshalled, err := EDN.Marshal(sent)
	if errors.Is(err, errTooDeep) {
		return
	} else if err != nil {
		t.Fatalf("Marshal of %v: %v", v, err)
	}
	for _, text := range []string{string(marshalled), fmt.Sprintf("{:values [%v %v] :unknown %v :after 7}", v, v, v)} {
		var got message
		if err := EDN.Unmarshal([]byte(text), &got); !errors.Is(err, errTooDeep) && (err != nil || !reflect.DeepEqual(got, sent)) {
			t.Fatalf("%s reads back as %v, %v", text, got, err)
		}
	}
	if text := v.appendJSON(nil); !json.Valid(text) {
		t.Fatalf("%v is printed as bad JSON: %s", v, text)
	}
}

func TestAnyFormSurvivesAMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkRoundTrips(t, clojureForms.Draw(t, "v")) })
}

// generic is v as olympos decodes it into an empty interface.
func generic(v Value) any {
	switch v.Kind {
	case KindBool:
		return v.Text == "true"
	case KindInt:
		n, _ := integer([]byte(v.Text))
		return n
	case KindString:
		return v.Text
	case KindKeyword:
		return olympos.Keyword(v.Text)
	case KindList, KindVector:
		items := []any{}
		for _, item := range v.Items {
			items = append(items, generic(item))
		}
		return items
	case KindMap:
		entries := map[any]any{}
		for i := 0; i < len(v.Items); i += 2 {
			entries[generic(v.Items[i])] = generic(v.Items[i+1])
		}
		return entries
	}
	return nil
}

func TestAgreesWithOlympos(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := portableForms.Draw(t, "v")
		var theirs any
		if err := olympos.Unmarshal([]byte(v.String()), &theirs); err != nil || !reflect.DeepEqual(theirs, generic(v)) {
			t.Fatalf("olympos reads %v as %v, %v", v, theirs, err)
		}
		text, err := olympos.Marshal(theirs)
		if err != nil {
			t.Fatal(err)
		}
		if ours, err := Parse(text); err != nil || !reflect.DeepEqual(generic(ours), theirs) {
			t.Fatalf("we read %s as %v, %v", text, ours, err)
		}
	})
}

func TestOpsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		op := Op{
			Index:   rapid.Int64Min(Absent).Draw(t, "index"),
			Time:    time.Duration(rapid.Int64Min(Absent).Draw(t, "time")),
			Type:    OpType(rapid.IntRange(0, 3).Draw(t, "type")),
			Process: rapid.Int64Range(OtherProcess, 1).Draw(t, "process"),
			F:       rapid.String().Draw(t, "f"),
			Errored: rapid.Bool().Draw(t, "errored"),
		}
		if op.Process == Nemesis {
			op.Value, op.Decision = clojureForms.Draw(t, "value"), rapid.Int64().Draw(t, "decision")
		}
		if got, err := ParseOps(op.Append(nil), EDN); err != nil || !reflect.DeepEqual(got, []Op{op}) {
			t.Fatalf("%v reads back as %v, %v", op, got, err)
		}
	})
}

func TestEveryNumberInADocumentReadsBack(t *testing.T) {
	type document struct {
		Rate  float64 `edn:"rate" json:"rate"`
		Count int64   `edn:"count" json:"count"`
	}
	rapid.Check(t, func(t *rapid.T) {
		rates := rapid.OneOf(rapid.SampledFrom([]float64{2e-8, 1.5e6, 1e21}), rapid.Float64())
		want := document{rates.Draw(t, "rate"), rapid.Int64().Draw(t, "count")}
		for _, format := range []Format{EDN, JSON} {
			var got document
			text, err := format.Marshal(want)
			if err := errors.Join(err, format.Unmarshal(text, &got)); err != nil || got != want {
				t.Fatalf("%s reads back as %+v (%v)", text, got, err)
			}
		}
	})
}

func TestPrinting(t *testing.T) {
	for _, c := range []struct{ text, forClojure, json string }{
		{`"\u0001\b\ud83d\ude00é\"\n"`, `"\u0001\u0008😀é\"\n"`, `"\u0001\u0008😀é\"\n"`},
		{`{:a #{:33%}, [1] (1/3 1.5 ##NaN)}`, `{:a #{:33%} [1] (1/3 1.5 ##NaN)}`, `{"a":["33%"],"[1]":["1/3",1.5,"##NaN"]}`},
		{`#:db{:code 1, :x/y nil}`, `{:db/code 1 :x/y nil}`, `{"db/code":1,"x/y":null}`},
		{`[#"a" :a: #inst "2020"]`, `[#qnemesis/form "#\"a\"" #qnemesis/keyword "a:" #inst "2020"]`, `["#\"a\"","a:","2020"]`},
	} {
		v, err := Parse([]byte(c.text))
		if err != nil {
			t.Fatal(err)
		}
		for format, want := range map[Format]string{EDN: c.forClojure, JSON: c.json} {
			if got, err := format.Marshal(v); err != nil || string(got) != want {
				t.Errorf("%s\n got %s, %v\nwant %s", c.text, got, err, want)
			}
		}
	}
}

func TestUnmarshalSaysWhatAndWhere(t *testing.T) {
	type document struct {
		Messages []message `edn:"messages" json:"messages"`
	}
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{EDN, `{:messages [{:after 1} {:values [1] :after "x"}]}`, `"x" at [:messages 1 :after]: expected an integer`},
		{JSON, `{"messages": [{"after": 1.5}]}`, `1.5 at ["messages" 0 "after"]: expected an integer`},
		{EDN, `{:messages [{:after 1/2}]}`, `1/2 at [:messages 0 :after]: this form is not allowed here`},
		{EDN, `[1]`, `[1] at []: expected a map`},
		{EDN, "{}\n{}", `more than one form on line 2`},
		{EDN, `{:messages}`, `map with an odd number of forms on line 1`},
		{EDN, `{:a "\q"}`, `bad escape "\\q" in a string on line 1`},
		{EDN, ``, `unexpected end of input on line 1`},
	} {
		if err := c.format.Unmarshal([]byte(c.text), new(document)); fmt.Sprint(err) != c.want {
			t.Errorf("%s\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}
