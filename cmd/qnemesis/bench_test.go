package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"qnemesis/internal/bench"
	"qnemesis/internal/experiment"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

// standInSuites is a folder like jepsen-tests, whose run script notes its arguments in the file calls, and then does as told.
type standInSuites string

func newStandInSuites(t *testing.T, script string) standInSuites {
	folder := t.TempDir()
	must.Do(os.MkdirAll(filepath.Join(folder, "db", "bugs"), 0o700))
	for name, text := range map[string]string{
		"run": fmt.Sprintf("#!/bin/sh\ncd %q; echo \"$* $QNEMESIS_FAULT_RATE\" >>calls\n%s", folder, standIn(t, script)[3]),
		"bugs.tsv": `id	suite	affected	fixed	class	held-out	upstream	flags	control	signature
db-1	db	1.0	1.1	narrow	no	none	-w set	-	lost$
db-2	db	debian	none	long	yes	none	--often	--seldom	lost$
`,
		"db/bugs/db-1.edn": "{:until 5 :ops []}",
		"db/bugs/db-2.edn": "{:until 5 :ops []}",
	} {
		must.Do(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o700))
	}
	return standInSuites(folder)
}

func (s standInSuites) bench(ctx context.Context, args string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	root := rootCommand()
	root.SetArgs(append([]string{"bench", "--suites", string(s)}, append(strings.Fields(args), "--data", filepath.Join(string(s), "data"))...))
	root.SetOut(&out)
	root.SetErr(&errOut)
	err = root.ExecuteContext(ctx)
	return out.String(), errOut.String(), err
}

func TestBenchReplayCountsOnlyTheBugsOwnSignature(t *testing.T) {
	suites := newStandInSuites(t, `start; case "$*" in
*1.0*) finish false ':summary "lost"';; *1.1*) finish false ':summary "stale"';; *--seldom*) finish :unknown;; *) exit 255;; esac`)
	if out, _, err := suites.bench(t.Context(), "replay db-1 --times 2 --parallel 2"); !errors.Is(err, exitFinding) || !strings.Contains(out, "2 of 2") {
		t.Errorf("affected: %v\n%s", err, out)
	}
	if out, told, err := suites.bench(t.Context(), "replay db-1 --fixed"); err != nil || !strings.Contains(out, "0 of 1") || !strings.Contains(told, "another finding: checker: stale") {
		t.Errorf("fixed: %v\n%s%s", err, out, told)
	}
	for _, args := range []string{"replay db-2", "replay db-2 --fixed"} {
		if _, _, err := suites.bench(t.Context(), args); !strings.Contains(fmt.Sprint(err), "proves nothing") {
			t.Errorf("%s: %v", args, err)
		}
	}
	const rest = " --faults all --time-limit 6 \n"
	want := strings.Repeat("db --version 1.0 -w set"+rest, 2) + "db --version 1.1 -w set" + rest + "db --often" + rest + "db --seldom" + rest
	if got := fileText(t, string(suites), "calls"); got != want {
		t.Errorf("the suite was run as:\n%s", got)
	}
}

func TestBenchReplayResumesOnlyWhatWasInterrupted(t *testing.T) {
	suites := newStandInSuites(t, `[ "$(wc -l <calls)" != 2 ] || { touch hung; exec sleep 600; }; start; finish false ':summary "lost"'`)
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, _, err := suites.bench(ctx, "replay db-1 --times 2")
		ended <- err
	}()
	testneed.Eventually(t, "the second replay hangs", func() bool { return countFiles(string(suites), "hung") == 1 })
	interrupt()
	if err := <-ended; !strings.Contains(fmt.Sprint(err), "resumes") {
		t.Fatalf("got %v", err)
	}
	for _, wantCalls := range []int{3, 5} {
		out, _, _ := suites.bench(t.Context(), "replay db-1 --times 2 --json")
		if plays := decoded[[]bench.Play](t, out, nil); len(plays) != 2 || !plays[0].Showed || !plays[1].Showed {
			t.Errorf("got %+v", plays)
		}
		if calls := strings.Count(fileText(t, string(suites), "calls"), "\n"); calls != wantCalls {
			t.Errorf("the suite has run %d times, want %d", calls, wantCalls)
		}
	}
}

func TestBenchCompareTimesEachBugInTestTime(t *testing.T) {
	// The second run of db-1 shows it. Every other run has a finding that is not its bug.
	suites := newStandInSuites(t, `start; if [ "$(grep -c 1.0.-w calls) $3" = "2 1.0" ]; then finish false ':summary "lost"'; else finish false ':summary "stale"'; fi`)
	const args = " --strategies jepsen --trials 1 --duration 3m --json"
	out, _, err := suites.bench(t.Context(), "compare"+args)
	results := decoded[experiment.Results](t, out, err)
	var got string
	for _, row := range results.Rows {
		got += fmt.Sprintln(row.Bug, row.Found, row.Seconds, row.Runs)
	}
	if got != "db-1 true 120 2\ndb-2 false 180 3\n" || !strings.Contains(fmt.Sprint(results.Warnings), "on db-2: another finding, which doesn't count, in 3 of its runs: checker: stale") {
		t.Errorf("got\n%s%q", got, results.Warnings)
	}
	calls := fileText(t, string(suites), "calls")
	if !strings.HasPrefix(calls, "db --version 1.0 -w set --faults all --time-limit 60 --test-count 1000 \n") {
		t.Errorf("the suite was run as:\n%s", calls)
	}
	if _, _, err := suites.bench(t.Context(), "compare held-out"+args); err != nil || fileText(t, string(suites), "calls") != calls {
		t.Errorf("a comparison of fewer bugs didn't reuse their trials: %v", err)
	}
}

func TestBenchPilotsRunTheFixedSystemsAndSetEachBugsOwnRate(t *testing.T) {
	suites := newStandInSuites(t, `start
case "$*" in *1.1*) seconds=30;; *) seconds=60;; esac
post "/$run/ops" "{:process :nemesis :type :info :f :kill :time 1} {:process :nemesis :type :info :f :kill :value {\"n1\" :killed} :time 2}
	{:process 0 :type :invoke :f :read :time ${seconds}000000000}"
finish true`)
	if _, told, err := suites.bench(t.Context(), "compare --strategies jepsen-matched --trials 1 --duration 1m"); err != nil {
		t.Fatalf("%v\n%s", err, told)
	}
	got := strings.ReplaceAll(fileText(t, string(suites), "calls"), " --faults all --time-limit 60 --test-count 1000", "")
	if got != "db --version 1.1 -w set --function auto \ndb --seldom --function auto \ndb --version 1.0 -w set 2\ndb --often 1\n" {
		t.Errorf("the suite was run as:\n%s", got)
	}
}

func TestBenchGivesAgentsOnlyToTheStrategiesThatReadEvents(t *testing.T) {
	suites := newStandInSuites(t, `start; finish true`)
	if _, told, err := suites.bench(t.Context(), "compare db-2 --strategies jepsen,adaptive,adaptive-no-agent --trials 1 --duration 1m"); err != nil {
		t.Fatalf("%v\n%s", err, told)
	}
	got := strings.ReplaceAll(fileText(t, string(suites), "calls"), " --faults all --time-limit 60 --test-count 1000", "")
	if got != "db --often \ndb --often --function auto \ndb --often \n" {
		t.Errorf("the suite was run as:\n%s", got)
	}
}
