package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/target/builtin"
)

func executeRun(ctx context.Context, data string, args ...string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(append([]string{"run", "--data", data}, args...))
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

func TestRunIsStoredAndRepeatable(t *testing.T) {
	data := t.TempDir()
	var histories [2]string
	for i := range histories {
		out, err := executeRun(t.Context(), data, "--seed", "5", "--duration", "30s", "--json")
		var outcome builtin.Outcome
		if err := errors.Join(err, json.Unmarshal([]byte(out), &outcome)); err != nil {
			t.Fatal(err)
		}
		history, err := os.ReadFile(outcome.History)
		histories[i] = string(history)
		if err != nil || outcome.Verdict != "pass" || outcome.Faults == 0 || int64(strings.Count(histories[i], "\n")) != outcome.Ops {
			t.Fatalf("%v: %s", err, out)
		}
	}
	if histories[0] != histories[1] {
		t.Error("the same command gave two histories")
	}
}

func TestRunReportsAFinding(t *testing.T) {
	out, err := executeRun(t.Context(), t.TempDir(), "--bug", "read-at-startup", "--strategy", "jepsen", "--observe", "none", "--duration", "1h")
	if !errors.Is(err, exitFinding) || !strings.Contains(out, "verdict  fail") || !strings.Contains(out, "more were ineffective") || !strings.Contains(out, "is not linearizable") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestInterruptedRunIsNotAPass(t *testing.T) {
	data := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if files, _ := filepath.Glob(filepath.Join(data, "runs", "*", "history.edn")); len(files) > 0 {
				if info, err := os.Stat(files[0]); err == nil && info.Size() > 0 {
					return
				}
			}
		}
	}()
	out, err := executeRun(ctx, data, "--duration", "1000h")
	if err == nil || !strings.Contains(out, "verdict  inconclusive") || !strings.Contains(out, "interrupted") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestRunRefusesBadInputBeforeStoringAnything(t *testing.T) {
	for args, want := range map[string]string{
		"--target redis": "sim or etcd", "--bug moth": "unconfirmed-read", "--strategy psychic": "psychic",
		"--duration 0": "positive", "--observe all": "logs", "--nodes 3": "etcd", "--fault-rate -1": "negative",
		"--target etcd --bug unsynced-vote": "stale-reads", "--target etcd --noisy-kinds 2": "--target sim",
		"--agent": "--observe", "--target etcd --agent=false --function f": "only the agent", "--target etcd --function /(/": "missing closing",
	} {
		data := filepath.Join(t.TempDir(), "data")
		_, err := executeRun(t.Context(), data, strings.Fields(args)...)
		if _, missing := os.Stat(data); err == nil || !strings.Contains(err.Error(), want) || missing == nil {
			t.Errorf("%s gave %v", args, err)
		}
	}
}

func TestKeepGoingCountsEveryFinding(t *testing.T) {
	args := []string{"--bug", "read-at-startup", "--keep-going", "--duration", "10m"}
	out, _ := executeRun(t.Context(), t.TempDir(), append(args, "--json")...)
	var outcome builtin.Outcome
	if err := json.Unmarshal([]byte(out), &outcome); err != nil {
		t.Fatal(err)
	}
	found := outcome.Result.Findings
	if found < 20 || len(outcome.Findings) != 1 || outcome.Findings[0].Count != found {
		t.Errorf("the target had %d findings, and the document has %+v", found, outcome.Findings)
	}
	if out, _ := executeRun(t.Context(), t.TempDir(), args...); !strings.Contains(out, fmt.Sprintf("the first of %d", found)) {
		t.Errorf("%d findings were printed as %s", found, out)
	}
}
