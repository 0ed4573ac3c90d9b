package crashes

import (
	"strings"
	"testing"
	"unicode/utf8"

	"qnemesis/internal/fuzz"
)

func FuzzDetector(f *testing.F) {
	fuzz.Seed(f, 300,
		"up\npanic: tocommit(9) is out of range\n\ngoroutine 1 [running]:\nmain.f()\n\t/src/main.go:7 +0x1d\n",
		"thread 'main' (4242) panicked at src/main.rs:2:5:\nassertion failed: "+strings.Repeat("é", maxLine),
		"==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x60\n    #0 0x4f in rollback log.c:3\n",
	)
	f.Add("a\npanic: " + strings.Repeat("é", maxLine) + "\n\xff")
	f.Fuzz(func(t *testing.T, log string) {
		_, crashes := detect(t, nil, nil, log)
		for _, crash := range crashes {
			if !utf8.ValidString(crash.Excerpt) || len(crash.Excerpt) > (linesBefore+linesAfter)*(maxLine+4) {
				t.Fatalf("bad excerpt %q", crash.Excerpt)
			}
		}
	})
}
