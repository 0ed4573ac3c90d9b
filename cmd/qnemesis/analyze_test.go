package main

import (
	"errors"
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

func TestEscapeCodesInAHistoryStayText(t *testing.T) {
	program := binary(testneed.Qnemesis(t))
	analyze := func(file string, flags ...string) (string, string, error) {
		stdout, stderr, err := program.execute(t, t.TempDir(), "analyze", append(flags, file)...)
		if strings.ContainsAny(stdout+stderr, "\x1b\a\r\u009b\u202e") {
			t.Errorf("%s printed %q and %q", file, stdout, stderr)
		}
		return stdout, stderr, err
	}
	misread := testneed.Repo("internal", "analyze", "testdata", "misread")
	if out, _, err := analyze(filepath.Join(misread, "5a-escape-in-f.edn")); err != nil || !strings.Contains(out, `\u001b[2J`) || !strings.Contains(out, "faults   1 ") {
		t.Errorf("got %s (%v)", out, err)
	}
	if _, message, err := analyze(filepath.Join(misread, "5b-escape-in-error.txt")); !errors.Is(err, exitBadInput) || !strings.Contains(message, "on line 4") {
		t.Errorf("got %s (%v)", message, err)
	}

	// encoding/json leaves these as they are.
	history, op := filepath.Join(t.TempDir(), "history.edn"), `{:type :info, :process :nemesis, :f "a\u009b\u202e\nverdict"}`
	if err := os.WriteFile(history, []byte(op+op), 0o600); err != nil {
		t.Fatal(err)
	}
	out, _, err := analyze(history, "--json")
	doc := decoded[struct {
		Analysis struct{ Effects []struct{ F string } }
	}](t, out, err)
	if effects := doc.Analysis.Effects; len(effects) != 1 || effects[0].F != "a\u009b\u202e\nverdict" {
		t.Errorf("got %+v", effects)
	}
	if out, _, _ := analyze(history); strings.Count(out, "\nverdict") != 1 {
		t.Errorf("the history forged a line:\n%s", out)
	}
}
