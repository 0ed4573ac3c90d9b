package socket

import (
	"strings"
	"testing"

	"qnemesis/internal/fuzz"
)

func FuzzParse(f *testing.F) {
	fuzz.Seed(f, 1000, "vote send=m1", "got  vote recv=17\r", strings.Repeat("né ", maxKindBytes/4)+"send=1")
	f.Add("a b send=1 recv=\xff")
	f.Fuzz(func(t *testing.T, line string) {
		event, err := parse(line)
		if err != nil {
			return
		}
		if again, err := parse(event.Kind); err != nil || again.Kind != event.Kind || again.Send+again.Recv != 0 {
			t.Fatalf("%q gave kind %q, which reads back as %+v, %v", line, event.Kind, again, err)
		}
	})
}
