package results

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"{:stats {:valid? true} :valid? :unknown}":                                       ":unknown [] <nil>",
		"#a.B{:valid? false :b {:valid? false :anomaly-types (:G0)} :a {:valid? false}}": "false [a b G0] <nil>",
		"{:reads [" + strings.Repeat("0 ", 1<<20) + "] :valid? true}":                    "true [] <nil>",
		"{:stats {:valid? true}}":                                                        "nil [] it has no :valid?",
		"[:valid? true]":                                                                 "nil [] expected a map",
		"{:valid? true :stats":                                                           "nil [] unexpected end of input",
	} {
		if got := fmt.Sprintln(Parse([]byte(text))); !strings.HasPrefix(got, want) {
			t.Errorf("%.80s: got %s, want %s", text, got, want)
		}
	}
}
