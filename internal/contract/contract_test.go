package contract

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"qnemesis/internal/must"
)

// complaints stands in for a test that is meant to fail.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestKeep(t *testing.T) {
	const released = "GET /a\nrun --seed: int = 1\n"
	for _, c := range []struct{ name, today, complaint string }{
		{"the same", released, ""},
		{"an addition", "GET /b\n" + released, ""},
		{"a removal", "run --seed: int = 1\n", "GET /a: removed"},
		{"a longer name", "GET /ab\nrun --seed: int = 1\n", "GET /a: removed"},
		{"a change", "GET /a\nrun --seed: int = 10\n", "run --seed: changed from int = 1 to int = 10"},
	} {
		for _, rewrite := range []bool{false, true} {
			path, got := filepath.Join(t.TempDir(), "listing"), &complaints{TB: t}
			must.Do(os.WriteFile(path, []byte(released), 0o600))
			keep(got, path, c.today, missingLines, rewrite)
			if (got.text == "") != (c.complaint == "") || !strings.Contains(got.text, c.complaint) {
				t.Errorf("%s: got %q, want %q", c.name, got.text, c.complaint)
			}
			want := released
			if rewrite && c.complaint == "" {
				want = c.today
			}
			if read(path) != want {
				t.Errorf("%s, with rewrite %v, left %q", c.name, rewrite, read(path))
			}
		}
	}
}

func TestALostListingFails(t *testing.T) {
	got := &complaints{TB: t}
	if keep(got, filepath.Join(t.TempDir(), "listing"), "GET /a\n", missingLines, false); !strings.Contains(got.text, "is missing") {
		t.Errorf("got %q", got.text)
	}
}
