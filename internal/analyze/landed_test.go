package analyze

import (
	"strings"
	"testing"

	"qnemesis/internal/must"
)

func TestAFaultCountsOnlyIfItLanded(t *testing.T) {
	for name, c := range map[string]struct {
		rows    int
		warning string
	}{"2a-nothing-hit": {4, "fault"}, "2b-every-fault-threw": {2, "ended in an error"}, "r4-crashed-as-value.edn": {1, "2 of the nemesis's ops ended in an error"}} {
		r := analyzeMisread(t, name)
		if r.Faults != 0 || r.Verdict != "inconclusive" || len(r.Analysis.Effects) != c.rows || !warned(r, c.warning) {
			t.Errorf("%s: %s, with %d faults (%s) and %q", name, r.Verdict, r.Faults, table(r), r.Warnings)
		}
		for _, e := range r.Analysis.Effects {
			if e.Count != 0 || e.Failed != 1 {
				t.Errorf("%s: %s landed %d times, and didn't %d", name, e.F, e.Count, e.Failed)
			}
		}
	}
}

func TestAWriteThatNeverSucceedsIsNamed(t *testing.T) {
	if r := analyzeMisread(t, "r1-no-write-ever"); !warned(r, "write") {
		t.Errorf("got %s and %q", r.Verdict, r.Warnings)
	}
}

func TestStatsAloneIsNoBug(t *testing.T) {
	r := must.Get(analyzeText(t, tell(Log)+"INFO jepsen.core - {:valid? false, :stats {:valid? false, :by-f {:cas {:valid? false}}}}\nAnalysis invalid!\n"))
	if r.Verdict != "inconclusive" || len(r.Findings) > 0 || !warned(r, "cas") {
		t.Errorf("got %s, with %+v and %q", r.Verdict, r.Findings, r.Warnings)
	}
}

func TestAnOutageAfterAOneShotFaultIsAFinding(t *testing.T) {
	for _, fs := range []string{":compact", ":transfer-leader :check-clock-offsets"} {
		if r := must.Get(analyzeText(t, outageAfter(strings.Fields(fs)...))); len(r.Findings) != 1 {
			t.Errorf("after %s: got the findings %+v", fs, r.Findings)
		}
	}
}

func TestAPowerLossStandsUntilAStart(t *testing.T) {
	for fs, want := range map[string]int{":power-loss": 0, ":power-loss :stop-packet": 0, ":power-loss :start": 1, ":kill :power-loss :start": 1} {
		if r := must.Get(analyzeText(t, outageAfter(strings.Fields(fs)...))); len(r.Findings) != want {
			t.Errorf("after %s: got the findings %+v", fs, r.Findings)
		}
	}
}
