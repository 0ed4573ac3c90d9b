package symbols

import (
	"os"
	"testing"

	"qnemesis/internal/fuzz"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

func FuzzMutatedSources(f *testing.F) {
	var samples [][]byte
	for _, name := range []string{"planted.c", "planted.cc", "planted.rs"} {
		samples = append(samples, must.Get(os.ReadFile(testneed.Repo("internal", "agent", "testdata", name))))
	}
	fuzz.Seed(f, 500, samples...)
	FuzzAnnotations(f)
}
