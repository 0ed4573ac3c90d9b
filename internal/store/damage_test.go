package store

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

func TestOddTextIsNotDamage(t *testing.T) {
	const odd = "\xff\x00\xed\xa0\x80 ; \"}]\\u \u2028 \xe2\x82"
	s := open(t, t.TempDir())
	setup := nemesis.Setup{Name: odd, Nodes: []string{odd}, Faults: []nemesis.Fault{{F: edn.Keyword("a b\xff")}}}
	document := Run{ID: "r", Campaign: CampaignOf(setup)}.StandIn(errors.New(odd))
	document.Valid, document.Findings = edn.Keyword("a b\xff"), []nemesis.Finding{{ID: "r.1", Evidence: odd}}
	must.Do(s.Save(Update{Run: "r", Setup: &setup, Document: &document, Finished: true}))
	for _, format := range []edn.Format{edn.EDN, edn.JSON} {
		_, text, err := s.CheckedDocument("r", format)
		if stored := must.Get(s.DocumentText("r", format)); err != nil || !bytes.Equal(text, stored) {
			t.Errorf("%q was read as %q (%v)", stored, text, err)
		}
	}
	if _, err := s.Setup("r"); err != nil {
		t.Error(err)
	}
}

func TestABrokenPageCostsOnlyItsRun(t *testing.T) {
	const pageSize = 4096
	dir := t.TempDir()
	s := open(t, dir)
	for _, run := range []string{"a", "b"} {
		document := Run{ID: run, Campaign: Campaign{"long", nemesis.Jepsen}}.StandIn(errors.New(strings.Repeat(run, 5*pageSize)))
		must.Do(s.Save(Update{Run: run, Setup: &nemesis.Setup{}, Document: &document, Finished: true}))
	}
	// The upgrade from schema 2 reads every document, and must get past this one.
	must.Get(s.writing.Exec("DROP TRIGGER summarise; DROP TABLE summaries; DROP VIEW summarised; DROP INDEX open_runs; PRAGMA user_version = 2"))
	must.Do(s.Close())
	file := must.Get(os.ReadFile(s.path))
	page := (bytes.Index(file, bytes.Repeat([]byte("a"), pageSize-4)) / pageSize) * pageSize
	// A page of a long value starts with the number of the next.
	copy(file[page:], "\xff\xff\xff\xff")
	must.Do(os.WriteFile(s.path, file, 0o600))

	s = open(t, dir)
	if _, _, err := s.CheckedDocument("a", edn.JSON); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "run a") {
		t.Errorf("the run on the broken page: %v", err)
	}
	if _, err := s.Document("b"); err != nil || len(must.Get(s.Runs())) != 2 {
		t.Errorf("the other run: %v", err)
	}
	if got := must.Get(s.Summaries([]string{"a", "b"})); len(got) != 2 || !got[0].Started.IsZero() || got[1].Started.IsZero() {
		t.Errorf("the summaries are %+v, want only b's to be read", got)
	}
}
