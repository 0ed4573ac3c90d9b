package symbols

import (
	"os"
	"testing"

	"qnemesis/internal/fuzz"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

func FuzzAnnotations(f *testing.F) {
	var samples [][]byte
	for _, name := range []string{"planted.c", "planted.cc", "planted.rs"} {
		samples = append(samples, must.Get(os.ReadFile(testneed.Repo("internal", "agent", "testdata", name))))
	}
	fuzz.Seed(f, 500, samples...)
	f.Add([]byte("/*INSTRUMENT_BB\n{\nx"))
	f.Fuzz(func(t *testing.T, source []byte) {
		for _, a := range annotations(source) {
			if a.comment < 1 || a.line < a.comment {
				t.Fatalf("got %+v", a)
			}
		}
	})
}
