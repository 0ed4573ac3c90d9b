package report_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/report"
	"qnemesis/nemesis"
)

func TestFindAndGroup(t *testing.T) {
	s := newSite(t, "")
	if _, err := report.Find(s.db, ""); err == nil {
		t.Error("an empty store has a latest run")
	}
	first, second := s.start(t, "bank", "").play().fail("key 7 lost"), s.start(t, "bank", "").play().fail("key 12 lost")
	third := s.start(t, "bank", "").play().fail("a total is wrong")
	other := s.start(t, "set", "").play().finish(nemesis.Verdict{Valid: edn.Bool(true)})

	bank := []string{first.Run, second.Run, third.Run}
	for name, want := range map[string][]string{
		"": {other.Run}, second.Run: {second.Run}, first.Findings[0].ID: {first.Run}, "bank": bank, "bank/jepsen": bank,
		"bank/paper": nil, first.Run + ".2": nil, "ban": nil,
	} {
		subject, err := report.Find(s.db, name)
		var got []string
		for _, run := range subject.Runs {
			got = append(got, run.ID)
		}
		if (err != nil) != (want == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("Find(%q) = %v, %v; want %v", name, got, err, want)
		}
	}

	campaigns := must.Get(report.Overview(s.db, must.Get(s.db.Runs())))
	if len(campaigns) != 2 || campaigns[0].Name != "set" || campaigns[0].Runs[0].Verdict != "pass" {
		t.Fatalf("the overview is %+v", campaigns)
	}
	if groups := campaigns[1].Findings; len(groups) != 2 || groups[0].Count != 2 || groups[0].Sightings[1].ID != second.Findings[0].ID {
		t.Errorf("bank's findings are %+v", groups)
	}
}

func TestAFailedExportKeepsTheOldFile(t *testing.T) {
	s, path := newSite(t, ""), filepath.Join(t.TempDir(), "log")
	s.start(t, "bank", "")
	must.Do(os.WriteFile(path, []byte("old"), 0o600))
	err := report.Writer(report.WriteShiViz).ToFile(path, s.db, must.Get(report.Find(s.db, "")))
	if err == nil || !strings.Contains(err.Error(), "no events are stored") || string(must.Get(os.ReadFile(path))) != "old" {
		t.Errorf("the export gave %v, and left %q", err, must.Get(os.ReadFile(path)))
	}
}
