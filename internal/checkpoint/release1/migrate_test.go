package release1_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/checkpoint/release1"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

// Each checkpoint in testdata was saved by the first release in mid-run, beside that run's document.
func TestTheFirstReleasesRunsOpenWholeAndCarryOn(t *testing.T) {
	for _, strategy := range []string{"adaptive", "paper", "random", "jepsen", "jepsen-matched"} {
		old := must.Get(os.ReadFile("testdata/" + strategy + ".checkpoint"))
		var migrated bytes.Buffer
		must.Do(must.Get(nemesis.LoadCampaign(bytes.NewReader(old))).Save(&migrated))
		run := must.Get(nemesis.LoadCampaign(&migrated)).Run("run")

		var want nemesis.Document
		must.Do(json.Unmarshal(must.Get(os.ReadFile("testdata/"+strategy+".json")), &want))
		got := run.Document()
		if strategy == "adaptive" {
			// It has been redesigned, so it ends the step in progress, and says that it starts again.
			all := len(got.Warnings)
			want.Steps++
			got.Warnings = slices.DeleteFunc(got.Warnings, func(w string) bool {
				return strings.Contains(w, "afresh") || strings.Contains(w, "strategy has changed")
			})
			if all-len(got.Warnings) != 2 {
				t.Errorf("it had %d warnings, of which these are not about the change: %q", all, got.Warnings)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the run is\n%+v, and was\n%+v", strategy, got, want)
		}
		decision := must.Get(run.Next(nemesis.Request{Time: want.Duration + time.Second}))
		if decision.Op == nil && decision.WaitUntil <= want.Duration {
			t.Errorf("%s: it went on with %+v", strategy, decision)
		}
	}
}

// The learners and the timeline save themselves with gob, which drops a renamed field without a word, but then has less to write.
func TestNothingThatWasSavedGoesUnread(t *testing.T) {
	for _, strategy := range []string{"adaptive", "paper"} {
		old := must.Get(os.ReadFile("testdata/" + strategy + ".checkpoint"))
		migrated := must.Get(io.ReadAll(must.Get(release1.Migrate(bufio.NewReader(bytes.NewReader(old))))))
		var rewritten bytes.Buffer
		must.Do(must.Get(nemesis.LoadCampaign(bytes.NewReader(old))).Save(&rewritten))
		after := sizes(rewritten.Bytes())
		for label, size := range sizes(migrated) {
			// Gob's numbers for types vary in length.
			// An open run loses its place in an episode of the earlier adaptive.
			replaced := strategy == "adaptive" && label == checkpoint.Label{Name: "run/strategy/step", Version: 1}
			if lost := size - after[label]; lost > 40 && !replaced {
				t.Errorf("%s: %d of the %d bytes of %v were not read", strategy, lost, size, label)
			}
		}
	}
}

func sizes(saved []byte) map[checkpoint.Label]int64 {
	found := map[checkpoint.Label]int64{}
	must.Do(checkpoint.Read(bytes.NewReader(saved), func(label checkpoint.Label, data io.Reader) (err error) {
		found[label], err = io.Copy(io.Discard, data)
		return err
	}))
	return found
}

func TestOneThatIsCutShortIsRefused(t *testing.T) {
	old := must.Get(os.ReadFile("testdata/paper.checkpoint"))
	for size := 0; size < len(old); size += 1 + size/10 {
		if _, err := nemesis.LoadCampaign(bytes.NewReader(old[:size])); err == nil {
			t.Errorf("%d of its %d bytes were taken for a checkpoint", size, len(old))
		}
	}
}
