package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

func TestAnalyzeStoresARunThatReportOpens(t *testing.T) {
	data, page := t.TempDir(), filepath.Join(t.TempDir(), "r.html")
	out, warnings, err := executeIn(t.Context(), data, "analyze", testneed.Repo("edn", "testdata", "forms", "11-truncated.edn"), "--json")
	doc := decoded[struct {
		Run string
		Ops int
	}](t, out, err)
	if doc.Ops != 5 || !strings.Contains(warnings, "cut off: unexpected end of input on line 6") {
		t.Errorf("got %d ops, and the warnings %q", doc.Ops, warnings)
	}
	if _, _, err := executeIn(t.Context(), data, "report", doc.Run, "-o", page); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(page); err != nil || !strings.Contains(string(text), doc.Run) {
		t.Errorf("the report doesn't name the run (%v)", err)
	}
}
