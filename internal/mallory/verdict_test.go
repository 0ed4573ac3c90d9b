package mallory

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

type finishRecorder struct {
	Runs
	verdict nemesis.Verdict
}

func (r *finishRecorder) Finish(_ string, verdict nemesis.Verdict) error {
	r.verdict = verdict
	return nil
}

func TestTheVerdictNamesTheAnomalyAndIsNeverTwoWays(t *testing.T) {
	for text, want := range map[string]string{
		`{:valid? false, :elle {:valid? false, :anomaly-types [:G1c]}}`:                   `false "the elle checker rejected the history: G1c" [] []`,
		`{:valid? false, :stats {:valid? false, :by-f {:cas {:valid? false}}}}`:           `false "" [:cas] []`,
		`{:valid? false, :logs {:valid? false, :matches [{:node "n1", :line "secret"}]}}`: `false "the logs checker rejected the history" [] []`,
		`{:valid? false :valid? true}`:                                                    `:unknown "" [] [no verdict: results.edn: duplicate key :valid? on line 1]`,
	} {
		runs, store := &finishRecorder{}, t.TempDir()
		must.Do(os.WriteFile(filepath.Join(store, resultsFile), []byte(text), 0o600))
		ended := &test{runs: runs, store: store, historyWhole: true}
		ended.awaitVerdict().stop()
		v := runs.verdict
		if got := fmt.Sprintf("%v %q %v %v", v.Valid, v.Summary, v.NeverSucceeded, v.Warnings); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
