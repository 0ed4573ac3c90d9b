package main

import (
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

func TestDemoTellsWhatItFoundAndMeasured(t *testing.T) {
	t.Parallel()
	text, story, err := binary(testneed.Qnemesis(t)).execute(t, t.TempDir(), "demo", "--json", "--bug", "ack-before-sync", "--trials", "1", "--time-limit", "1h")
	outcome := decoded[demoOutcome](t, text, err)
	if len(outcome.Run.Findings) == 0 || len(outcome.Faults) == 0 || outcome.Comparison == nil || outcome.Reproducer == nil {
		t.Fatalf("the demo said:\n%s", story)
	}
	for _, want := range append(outcome.Comparison.Conclusions, outcome.Run.Findings[0].ID, outcome.Faults[0].F, outcome.Report, "no difference can be significant") {
		if !strings.Contains(story, want) {
			t.Errorf("no %q in:\n%s", want, story)
		}
	}
	if r := outcome.Reproducer; r.FaultsAfter >= r.FaultsBefore || r.Reproduced != r.Replays || !strings.HasSuffix(story, r.File+"`.\n") {
		t.Errorf("the demo doesn't end with a reproducer:\n%s", story)
	}
	if !strings.Contains(fileText(t, outcome.Report), "<svg") {
		t.Error("the report has no plot")
	}
}

func TestDemoOutOfTimeClaimsNothing(t *testing.T) {
	story, _, err := executeIn(t.Context(), t.TempDir(), "demo", "--time-limit", "1ns")
	if err != nil || !strings.Contains(story, "there is no comparison") {
		t.Errorf("got %v\n%s", err, story)
	}
}
