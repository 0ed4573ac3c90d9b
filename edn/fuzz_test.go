package edn

import (
	"flag"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"qnemesis/internal/fuzz"
)

func FuzzScanner(f *testing.F) {
	samples := [][]byte{
		[]byte(`[{"type":"info","process":"nemesis","f":"kill","value":{"a":[1.5,null]}}]`),
		[]byte(`{:a [\a #"x" #'b/c 1/2 ##NaN #:n{:b :c d} #t(1) "\ud83d" {1}]}`),
	}
	for _, row := range expectations(f, "testdata/forms") {
		samples = append(samples, readFile(f, "testdata/forms", row[0]))
	}
	fuzz.Seed(f, 2000, samples...)
	f.Fuzz(checkAnyText)
}

// Pieces of syntax in any order reach what mutants of whole ops seldom do.
func TestJumbledText(t *testing.T) {
	pieces := append(strings.Fields(`{ } { } [ ] ( ) # #{ #_ #: #:a #t #< > #' ## ^ \ " "a" "\u00e9" : :a :f :value a nil 1 - / . % N , ; é
		#qnemesis/form #qnemesis/keyword`), " ", " ", " ", "\n", "\xff", "\x00", "\u00a0", "\ufeff")
	chance := rand.New(rand.NewPCG(1, 2))
	for range *jumbles {
		var text string
		for range 1 + chance.IntN(7) {
			text += pieces[chance.IntN(len(pieces))]
		}
		checkAnyText(t, []byte("["+text+"]"))
		checkAnyText(t, []byte("{:type :info :process :nemesis :value "+text+"}"))
	}
}

var jumbles = flag.Int("jumbles", 2000, "how many jumbled texts to try")

func checkAnyText(t *testing.T, text []byte) {
	checkReaderAgrees(t, text, EDN)
	checkReaderAgrees(t, text, JSON)
	ops, _ := ParseOps(text, EDN)
	for _, op := range ops {
		if again, err := ParseOps(op.Append(nil), EDN); err != nil || !reflect.DeepEqual(again, []Op{op}) {
			t.Fatalf("%q is printed as %q, which reads back as %v, %v", text, op, again, err)
		}
	}
	if v, err := Parse(text); err == nil {
		checkRoundTrips(t, v)
	}
}
