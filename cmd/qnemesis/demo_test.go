package main

import (
	"fmt"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

func TestDemoTellsWhatItFoundAndMeasuredInOneScreen(t *testing.T) {
	t.Parallel()
	text, story, err := binary(testneed.Qnemesis(t)).execute(t, t.TempDir(), "demo", "--json", "--bug", "ack-before-sync", "--trials", "1", "--time-limit", "1h")
	outcome := decoded[demoOutcome](t, text, err)
	if len(outcome.Run.Findings) == 0 || len(outcome.Faults) == 0 || outcome.Comparison == nil || outcome.Reproducer == nil {
		t.Fatalf("the demo said:\n%s", story)
	}
	adaptive, r := outcome.Comparison.Strategies["adaptive"].Overall(), outcome.Reproducer
	for _, want := range []string{
		"synced in the background", ":power-loss", "after it was restarted", fmt.Sprintf("%d of %d", adaptive.Found, adaptive.Trials),
		"replay " + r.File, "report " + outcome.Run.Findings[0].ID, outcome.Report,
	} {
		if !strings.Contains(strings.Join(strings.Fields(story), " "), want) {
			t.Errorf("no %q in:\n%s", want, story)
		}
	}
	if r.FaultsAfter >= r.FaultsBefore || r.Reproduced != r.Replays {
		t.Errorf("the reproducer is %+v", r)
	}
	if lines := strings.Count(story, "\n"); lines > 40 || strings.Contains(story, "Warning") {
		t.Errorf("the story has %d lines, or a warning:\n%s", lines, story)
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
