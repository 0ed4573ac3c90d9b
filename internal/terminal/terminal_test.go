package terminal

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"qnemesis/internal/must"
)

func TestEscapingWhereverAWriteEnds(t *testing.T) {
	const text = "a\x1b[2J\a\r\x00\x7f\u009b\x9b\u202e\u2066\tヽé😀\n"
	const want = `a\u001b[2J\u0007\u000d\u0000\u007f\u009b` + "\uFFFD" + `\u202e\u2066` + "\tヽé😀\n"
	for cut := range len(text) {
		var out strings.Builder
		w := Escaping(&out)
		must.Get(io.WriteString(w, text[:cut]))
		must.Get(io.WriteString(w, text[cut:]))
		if out.String() != want {
			t.Errorf("cut at %d: got %q, want %q", cut, &out, want)
		}
	}
}

func TestEscapedJSONMeansTheSame(t *testing.T) {
	const text = "\\\u009b\u202e\x7f\x1b"
	var back string
	must.Do(json.Unmarshal([]byte(Escape(string(must.Get(json.Marshal(text))))), &back))
	if back != text {
		t.Errorf("got %q, want %q", back, text)
	}
}
