package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"qnemesis/internal/repro"
	"qnemesis/internal/target/builtin"
	"qnemesis/internal/testneed"
)

func failing[T any](t *testing.T, program binary, data, command string, args ...string) T {
	t.Helper()
	out, _, err := program.execute(t, data, command, append(args, "--json")...)
	if !errors.Is(err, exitFinding) {
		t.Fatalf("%s had no finding: %v\n%s", command, err, out)
	}
	return decoded[T](t, out, nil)
}

func TestAFindingReplaysExactlyAndShrinksToARegressionTest(t *testing.T) {
	t.Parallel()
	program, data := binary(testneed.Qnemesis(t)), t.TempDir()
	want := failing[builtin.Outcome](t, program, data, "run", "--bug", "ack-before-sync").Findings[0]
	again := failing[repro.Performance](t, program, data, "replay", want.ID)
	if got := again.Findings[0]; !again.Reproduced || got.Time != want.Time || got.Signature != want.Signature || len(again.Departures) > 0 {
		t.Fatalf("the replay found %+v, want %+v; %v", got, want, again.Departures)
	}

	out, _, err := program.execute(t, data, "shrink", again.Findings[0].ID, "--json", "--budget", "1h", "--replays", "3")
	shrunk := decoded[repro.Shrunk](t, out, err)
	if shrunk.FaultsAfter != 1 || shrunk.FaultsBefore <= 1 || shrunk.Reproduced != 3 || shrunk.Replays != 3 {
		t.Fatalf("%s\n%s", out, fileText(t, shrunk.File))
	}

	elsewhere := t.TempDir()
	if !failing[repro.Performance](t, program, elsewhere, "replay", shrunk.File).Reproduced {
		t.Error("the file gave another finding")
	}
	if out, _, err := program.execute(t, elsewhere, "replay", shrunk.File, "--bug", "none"); err != nil || !strings.Contains(out, "did not come back") {
		t.Errorf("on the correct store: %v\n%s", err, out)
	}
}

func TestReplayAndShrinkSayWhatIsWrong(t *testing.T) {
	data := t.TempDir()
	file := filepath.Join(data, "schedule.edn")
	for _, c := range []struct{ command, text, want string }{
		{"replay", `{:ops []}`, "needs its Jepsen command"},
		{"replay", `{:target {:target "sim" :bgu "x"} :ops []}`, `unknown field "bgu"`},
		{"replay", `{:target {:target "sim"} :ops [{:at 1 :f :kill :value ["n9"]}]}`, "doesn't suit the test: line 1: op 1"},
		{"replay", `{:target {:target "sim"} :until 5 :ops [{:at 1 :f :kill :value :one :on {:kind "never"}}]}`, "inconclusive"},
		{"shrink", `{:target {:target "sim"} :ops [{:at 1 :f :kill :value :one}]}`, "nothing to shrink"},
	} {
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, _, err := executeIn(t.Context(), data, c.command, file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.command, c.text, err, c.want)
		}
	}
	if _, _, err := executeIn(t.Context(), data, "replay", "nothing.1"); err == nil || !strings.Contains(err.Error(), "neither a file nor a finding") {
		t.Errorf("got %v", err)
	}
}
