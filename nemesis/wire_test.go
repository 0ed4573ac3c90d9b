package nemesis_test

import (
	"math"
	"reflect"
	"testing"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

func reprint[T any](t *testing.T, format edn.Format, text string) string {
	t.Helper()
	var document T
	if err := format.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	printed, err := format.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	return string(printed)
}

func TestWireDocumentsReadBack(t *testing.T) {
	for _, c := range []struct {
		reprint func(*testing.T, edn.Format, string) string
		format  edn.Format
		text    string
	}{
		{reprint[nemesis.Setup], edn.EDN, `{:name "a" :nodes ["n1"] :concurrency 6 :strategy :paper :seed 7 :faults [{:f [:db :kill] :values [nil :25%] :undo {:f :start :value nil} :effect :kill} {:f :compact}]}`},
		{reprint[nemesis.Request], edn.EDN, `{:time 5 :offers [{:f :slow :value {:loss 1/3 :by #object [Foo 0x1a "x"]} :heals? true}]}`},
		{reprint[nemesis.Decision], edn.EDN, `{:op {:type :info :f :stop :value nil :decision 1} :at 0}`},
		{reprint[nemesis.Decision], edn.EDN, `{:op {:type :info :f :stop :decision 1} :at 0}`},
		{reprint[nemesis.Decision], edn.EDN, `{:op {:type :info :f :slow :value [:33% "n 1" 1/2] :decision 1} :at 0}`},
		{reprint[nemesis.Decision], edn.JSON, `{"op":{"type":"info","f":"stop","value":null,"decision":1},"at":0}`},
		{reprint[nemesis.Decision], edn.JSON, `{"op":{"type":"info","f":"stop","decision":1},"at":0}`},
		{reprint[nemesis.Verdict], edn.EDN, `{:valid? :unknown}`},
	} {
		if got := c.reprint(t, c.format, c.text); got != c.text {
			t.Errorf("\n got %s\nwant %s", got, c.text)
		}
	}
}

func TestWireMessageIDs(t *testing.T) {
	want := []nemesis.MessageID{nemesis.NamedMessage("m1"), 7, nemesis.NamedMessage("0"), nemesis.NamedMessage("-1"), math.MaxUint64, 0}
	if want[0] == 0 || want[2] == 0 || want[2] == want[3] {
		t.Fatalf("names are not told apart: %v", want)
	}
	for format, text := range map[edn.Format]string{
		edn.EDN:  `["m1" 7 0 -1 18446744073709551615 nil]`,
		edn.JSON: `["m1",7,0,-1,18446744073709551615,null]`,
	} {
		var got []nemesis.MessageID
		if err := format.Unmarshal([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
