package target_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/target"
	"qnemesis/internal/target/etcd"
	"qnemesis/internal/target/sim"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

// bystander is the chooser of a run on Jepsen's own schedule.
type bystander struct{}

func (bystander) AddOps(int64, []edn.Op) error                   { return nil }
func (bystander) AddEvents(int64, nemesis.Events) error          { return nil }
func (bystander) Next(nemesis.Request) (nemesis.Decision, error) { return nemesis.Decision{}, nil }
func (bystander) Fire(nemesis.Firing) (nemesis.Strike, error)    { return nemesis.Strike{}, nil }

func runEtcd(t *testing.T, bug string, options target.Options) (target.Result, error) {
	testneed.Root(t)
	testneed.Program(t, "etcd", "etcd-server")
	options.Duration = 30 * time.Second
	return etcd.Run(t.Context(), etcd.Config{Options: options, Bug: bug}, bystander{})
}

func runSim(t *testing.T, bug string, options target.Options) (target.Result, error) {
	options.Duration = 3 * time.Minute
	if bug != sim.NoBug {
		options.Duration, options.StopAtFinding = time.Hour, true
	}
	return sim.Run(t.Context(), sim.Config{Options: options, Bug: bug}, bystander{})
}

func TestKnossosAgreesWithPorcupine(t *testing.T) {
	testneed.Jepsen(t)
	for _, c := range []struct {
		target string
		run    func(t *testing.T, bug string, options target.Options) (target.Result, error)
		bug    string
		want   target.Validity
	}{
		{"sim", runSim, sim.NoBug, target.Valid},
		{"sim", runSim, "unconfirmed-read", target.Invalid},
		{"sim", runSim, "read-at-startup", target.Invalid},
		{"sim", runSim, "fail-on-leader-change", target.Invalid},
		{"etcd", runEtcd, etcd.NoBug, target.Valid},
		{"etcd", runEtcd, etcd.StaleReads, target.Invalid},
	} {
		t.Run(c.target+"/"+c.bug, func(t *testing.T) {
			t.Parallel()
			var history strings.Builder
			result, err := c.run(t, c.bug, target.Options{Strategy: nemesis.Jepsen, Seed: 1, Interval: 3 * time.Second, History: &history})
			if err != nil || result.Validity != c.want {
				t.Fatalf("want %s, got %+v, %+v, %v", c.want, result, result.Finding, err)
			}
			compareVerdicts(t, result, knossos(t, history.String()))
		})
	}
}

// knossos gives the keys of a history, by Knossos's verdict on each: true, false or unknown.
func knossos(t *testing.T, history string) map[string][]string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "history.edn"), []byte(history), 0o644); err != nil {
		t.Fatal(err)
	}
	java := exec.CommandContext(t.Context(), testneed.Java(t), "-Djava.awt.headless=true", "-XX:TieredStopAtLevel=1", "-cp", testneed.Jepsen(t),
		"clojure.main", testneed.Repo("internal", "target", "testdata", "knossos.clj"))
	java.Dir = dir
	if output, err := java.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output[max(0, len(output)-4000):])
	}
	verdicts, err := os.ReadFile(filepath.Join(dir, "verdicts.txt"))
	if err != nil {
		t.Fatal(err)
	}
	keys := map[string][]string{}
	for line := range strings.Lines(string(verdicts)) {
		key, verdict, _ := strings.Cut(strings.TrimSpace(line), " ")
		keys[verdict] = append(keys[verdict], key)
	}
	return keys
}

func compareVerdicts(t *testing.T, porcupine target.Result, knossos map[string][]string) {
	valid, invalid := knossos["true"], knossos["false"]
	t.Logf("%d ops (%d indeterminate), %d faults; Porcupine rejects %d of %d keys, Knossos %d of %d",
		porcupine.Ops.Invoke, porcupine.Ops.Info, porcupine.Faults, porcupine.Findings, porcupine.Keys, len(invalid), len(valid)+len(invalid))
	if unknown := knossos["unknown"]; len(unknown) > 0 || porcupine.UnknownKeys > 0 {
		t.Errorf("Knossos gave up on keys %v, and Porcupine on %d", unknown, porcupine.UnknownKeys)
	}
	// Porcupine isn't shown a lane's last key if all its ops failed.
	if extra := len(valid) + len(invalid) - porcupine.Keys; extra < 0 || extra > target.Lanes || len(invalid) != porcupine.Findings {
		t.Errorf("the checkers disagree; Knossos rejects keys %v", invalid)
	}
	if finding := porcupine.Finding; finding != nil {
		blamed := func(key string) bool { return strings.Contains(finding.Evidence, fmt.Sprintf(" key %s,", key)) }
		if !slices.ContainsFunc(invalid, blamed) {
			t.Errorf("Knossos rejects keys %v, but not Porcupine's first:\n%s", invalid, finding.Evidence)
		}
	}
}
