package results

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"{:stats {:valid? true} :valid? :unknown}":                    ":unknown <nil>",
		"#a.B{:valid? false :b {:valid? false :anomaly-types (:G0)}}": "false <nil>",
		"{:reads [" + strings.Repeat("0 ", 1<<20) + "] :valid? true}": "true <nil>",
		"{:keys [:valid? 1 :valid? 2] :key :valid? :valid? true}":     "true <nil>",
		"{:stats {:valid? true}}":                                     "nil it has no :valid?",
		"[:valid? true]":                                              "nil expected a map on line 1",
		"{:valid? true :stats":                                        "nil unexpected end of input",
		"{:valid? false\n :valid? true}":                              "nil duplicate key :valid? on line 2",
		"{:valid? true\n :a #a.B{:valid? false\n :valid? true}}":      "nil duplicate key :valid? on line 3",
		"{:valid? true :a [{:valid? false, :valid? true}]}":           "nil duplicate key :valid? on line 1",
		"{:valid? true}\n{:valid? false}":                             "nil duplicate key :valid? on line 2",
	} {
		verdict, err := Parse([]byte(text))
		if got := fmt.Sprint(verdict.Valid, err); !strings.HasPrefix(got, want) {
			t.Errorf("%.80s: got %s, want %s", text, got, want)
		}
	}
}

func TestTheCasesSharedWithTheAdapter(t *testing.T) {
	text := must.Get(os.ReadFile(testneed.Repo("adapter", "test", "qnemesis", "results_cases.edn")))
	cases := must.Get(edn.Parse(text)).Items
	if len(cases) == 0 {
		t.Fatal("there are no cases")
	}
	for _, c := range cases {
		given := func(key string) edn.Value { value, _ := c.Get(key); return value }
		verdict := must.Get(Parse([]byte(given("results").String())))
		var others []edn.Value
		for _, other := range verdict.Others {
			others = append(others, edn.String(other.Headline()))
		}
		got := fmt.Sprintf("%q %q %v %v", verdict.Headline(), verdict.Crashed, verdict.NeverSucceeded, others)
		want := fmt.Sprintf("%q %q %v %v", given("summary").Text, given("crashed").Text, given("never-succeeded").Items, given("others").Items)
		if got != want {
			t.Errorf("%v:\n got %s\nwant %s", given("results"), got, want)
		}
	}
}
