package schedule

import (
	"strings"
	"testing"

	"qnemesis/internal/fuzz"
)

func FuzzParse(f *testing.F) {
	fuzz.Seed(f, 1000,
		`; a comment
		{:finding "r.1" :signature "crash" :target {:name "sim"} :seed 7 :until 23
		 :ops [{:at 5 :f :start-partition :value {"n1" #{"n2" "n3"}}}
		       {:at 17.35 :f :stop-partition}]}`,
		`{:ops [{:at 1 :f :kill :value ["n1"] :on {:kind "vote" :node "n1" :freeze? true}}
		        {:at 2.000000001 :f :grow :value "n4" :offered? true :heals? true}]}`,
	)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse([]byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "line ") && !strings.HasPrefix(err.Error(), "the file is empty") {
				t.Errorf("%q is refused without a line: %v", text, err)
			}
			return
		}
		if again, err := Parse([]byte(s.String())); err != nil || again.String() != s.String() {
			t.Errorf("%q is written as %s which reads back as %s (%v)", text, s, again, err)
		}
	})
}
