package socket

import (
	"strings"
	"testing"

	"qnemesis/internal/fuzz"
)

func FuzzMutatedLines(f *testing.F) {
	fuzz.Seed(f, 1000, "vote send=m1", "got  vote recv=17\r", strings.Repeat("né ", maxKindBytes/4)+"send=1")
	FuzzParse(f)
}
