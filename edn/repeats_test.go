package edn

import (
	"fmt"
	"strings"
	"testing"

	"qnemesis/internal/must"
)

type verdictDocument struct {
	Valid Value `edn:"valid?" json:"valid?"`
	Parts []*struct {
		Name string `edn:"name,omitempty" json:"name,omitempty"`
		Time int64
	} `edn:"parts" json:"parts"`
}

func TestUnmarshalRefusesAFieldGivenTwice(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{EDN, `{:valid? false :valid? true}`, "duplicate key :valid?"},
		{EDN, `{:valid? false, :parts [], "valid?" true}`, `duplicate key "valid?"`},
		{EDN, `{:valid? false :VALID? true}`, "duplicate key :VALID?"},
		{EDN, `{:valid? false valid? true}`, "duplicate key valid?"},
		{EDN, `{:parts [{:name "a"} {:time 1 :time 2}]}`, "duplicate key :time"},
		{JSON, `{"valid?": false, "valid?": true}`, `duplicate key "valid?"`},
		{JSON, `{"valid?": false, "\u0056alid?": true}`, `duplicate key "Valid?"`},
		{JSON, `{"parts": [{"name": "a", "name": "b"}]}`, `duplicate key "name"`},
		{EDN, `{:valid? {:text 1 "text" 2} :parts [{:name "a"} {:name "a"}]}`, "<nil>"},
		{JSON, `{"valid?": {"n1": 1, "N1": 2}}`, "<nil>"},
	} {
		if got := fmt.Sprint(c.format.Unmarshal([]byte(c.text), new(verdictDocument))); got != c.want {
			t.Errorf("%s: got %s, want %s", c.text, got, c.want)
		}
	}
}

func BenchmarkUnmarshal(b *testing.B) {
	document := must.Get(Parse([]byte(`{:valid? true :parts [` + strings.Repeat(`{:name "log:elected leader" :time 1234567890}`, 100) + `]}`)))
	for name, format := range map[string]Format{"edn": EDN, "json": JSON} {
		text, err := format.Marshal(document)
		b.Run(name, func(b *testing.B) {
			for err == nil && b.Loop() {
				err = format.Unmarshal(text, new(verdictDocument))
			}
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}
