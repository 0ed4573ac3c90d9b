package suites_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

// survive replays a schedule on a suite, and wants a pass in which every fault landed. It returns the history.
func survive(t *testing.T, command, schedule string, faults int64) []byte {
	t.Helper()
	args := strings.Fields(command)
	needPackages(t, args[0])
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "power.edn"), []byte(schedule), 0o600); err != nil {
		t.Fatal(err)
	}
	replay := []string{"replay", "power.edn", "--json", "--", testneed.Repo("jepsen-tests", "run")}
	cmd := exec.CommandContext(t.Context(), testneed.Qnemesis(t), append(replay, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, withoutOurSettings(), t.Output()
	output, err := cmd.Output()
	var got nemesis.Document
	if err := errors.Join(err, json.Unmarshal(output, &got)); err != nil || got.Verdict != "pass" || got.Faults != faults {
		t.Fatalf("want a pass after %d faults, and got %v: %s", faults, err, output)
	}
	history, err := os.ReadFile(filepath.Join(got.Store, "history.edn"))
	if err != nil {
		t.Fatal(err)
	}
	return history
}

func wantIn(t *testing.T, history []byte, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(history) {
			t.Errorf("the history lacks %s", pattern)
		}
	}
}

func TestEtcdSurvivesPowerLoss(t *testing.T) {
	history := survive(t, "etcd -w set --faults power-loss --agent --frequent-snapshots --time-limit 26", `{:ops [
		{:at 4 :f :power-loss :value ["n1"]} {:at 6 :f :start}
		{:at 9 :f :power-loss :value :all} {:at 11 :f :start}
		{:at 16 :f :power-loss :value ["n2"] :on {:kind "fn:snap.(*Snapshotter).save" :node "n2" :freeze? true}} {:at 18 :f :start}]}`, 3)
	wantIn(t, history,
		`:value \{"n1" :powered-off\}`,
		`:value \{"n1" :powered-off, "n2" :powered-off, "n3" :powered-off\}`,
		`:value \{"n2" :powered-off\}.*Snapshotter\)\.save.*:frozen\? true`)
}

func TestAMemberIsErasedOnItsDisk(t *testing.T) {
	history := survive(t, "etcd -w set --faults power-loss,membership --time-limit 22", `{:ops [
		{:at 4 :f :shrink :value "n3" :offered? true} {:at 7 :f :grow :value "n3" :offered? true :heals? true}
		{:at 13 :f :power-loss :value :all} {:at 15 :f :start}]}`, 2)
	wantIn(t, history, `:value \{"n1" :started, "n2" :started, "n3" :started\}`)
}
