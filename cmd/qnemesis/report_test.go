package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportCommand(t *testing.T) {
	data := t.TempDir()
	t.Chdir(t.TempDir())
	report := func(args ...string) (string, error) {
		var out strings.Builder
		root := rootCommand()
		root.SetOut(&out)
		root.SetArgs(append([]string{"report", "--data", data}, args...))
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	if _, err := report(); err == nil || !strings.Contains(err.Error(), "no store in") {
		t.Errorf("without a store: %v", err)
	}
	if out, err := executeRun(t.Context(), data, "--campaign", "../a b", "--duration", "3s"); err != nil {
		t.Fatal(err, out)
	}
	for _, c := range []struct {
		args          []string
		printed, text string
	}{
		{nil, "report-*.html\n", "<!doctype html>"},
		{[]string{"../a b/adaptive"}, "report-..-a-b-adaptive.html\n", "<!doctype html>"},
		{[]string{"--shiviz"}, "report-*.shiviz.log\n", "\n=== end of "},
	} {
		out, err := report(c.args...)
		text, _ := os.ReadFile(strings.TrimSpace(out))
		if matched, _ := filepath.Match(c.printed, out); err != nil || !matched || !strings.Contains(string(text), c.text) {
			t.Errorf("report %q printed %q (%v), and wrote %.80q", c.args, out, err, text)
		}
	}
	if out, err := report("--json", "-o", "r.html"); out != `{"report":"r.html"}`+"\n" {
		t.Errorf("--json printed %q (%v)", out, err)
	}
	if _, err := report("nothing"); err == nil || !strings.Contains(err.Error(), `no run, campaign or finding "nothing"`) {
		t.Errorf("an unknown name: %v", err)
	}
}
