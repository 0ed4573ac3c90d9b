package hunt

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/experiment/load"
	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/finding"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

func TestTimeGoesToVariantsThatShowSomethingNew(t *testing.T) {
	variants := must.Get(variantsOf([]string{"{w}"}, []Variable{{"w", []string{"novel", "stale", "slow"}}}))
	runs := map[string]record{"w=novel": {Took: time.Minute, NewStates: 10}, "w=stale": {Took: time.Minute}, "w=slow": {Took: 5 * time.Minute}}
	chance := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		v := choose(variants, chance)
		v.started++
		v.note(runs[v.name], 0)
	}
	novel, stale, slow := variants[0].spent.Hours(), variants[1].spent.Hours(), variants[2].spent.Hours()
	if novel < 5*stale || novel > 10*stale || slow < 0.7*stale || slow > 1.4*stale {
		t.Errorf("hours: %v novel, %v stale, %v slow and stale", novel, stale, slow)
	}
}

func TestAValueMayHoldACommaOrAnotherMark(t *testing.T) {
	got := must.Get(Commands([]string{"{a}/{b}"}, []Variable{must.Get(ParseVariable(`a=kill\,pause,{b}`)), must.Get(ParseVariable("b=1"))}))
	if want := []string{"kill,pause/1", "{b}/1"}; !slices.Equal(slices.Concat(got...), want) {
		t.Errorf("got %q", got)
	}
}

func TestTheSummaryTellsOfDryingUpAndOfStarvedOutages(t *testing.T) {
	outage := []nemesis.Finding{{ID: "r.1", Kind: finding.Unavailable, Signature: "down"}}
	for want, states := range map[string][]int{"still turning up": {40, 30, 20, 10}, "Little that was new": {40, 9, 3, 1}} {
		tally := newTally(Plan{Command: wrapped.Command{Args: []string{"test"}}, Workers: 8, Keep: 1})
		for i, n := range states {
			tally.add(record{Verdict: finding.Fail, TestTime: time.Minute, NewStates: n, Findings: outage, Starved: true}, time.Duration(i)*time.Second)
		}
		var text strings.Builder
		if err := tally.summarise(time.Minute, load.Use{Seconds: 60, Busy: 120, Available: 120, Wanted: 240}).WriteText(&text); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{want, "40 in the first quarter", "4.00× that", "--workers 3 to 6, not 8", "r.1 came only while the machine was too busy"} {
			if !strings.Contains(text.String(), want) {
				t.Errorf("no %q in\n%s", want, &text)
			}
		}
	}
}

func TestOnlyARunsOwnStoreIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		file, kept string
		began      time.Duration
		dropped    bool
	}{
		"a store":           {"jepsen.log", "../store-2", 0, true},
		"another folder":    {"thesis.tex", "../store-2", 0, false},
		"an older store":    {"jepsen.log", "../store-2", time.Hour, false},
		"a shared store":    {"jepsen.log", ".", 0, false},
		"around a kept one": {"jepsen.log", "inner", 0, false},
	} {
		folder := filepath.Join(t.TempDir(), "store")
		began := time.Now().Add(c.began)
		if err := os.Mkdir(folder, 0o755); err != nil {
			t.Fatal(err)
		}
		must.Get(os.Create(filepath.Join(folder, c.file))).Close()
		err := dropStore(folder, began, []string{filepath.Join(folder, c.kept)})
		if _, gone := os.Stat(folder); (gone != nil) != c.dropped || (err == nil) != c.dropped {
			t.Errorf("%s: %v, and then %v", name, err, gone)
		}
	}
}

func TestATornJournalLosesOnlyItsLastLineAndIsNotShared(t *testing.T) {
	folder := t.TempDir()
	reopen := func(want int) journal {
		j, entries, err := openJournal(folder, "key")
		if err != nil || len(entries) != want {
			t.Fatalf("got %v and %v, want %d entries", entries, err, want)
		}
		return j
	}
	for written := range 3 {
		j := reopen(written)
		if err := j.write(entry{Executions: written}); err != nil {
			t.Fatal(err)
		}
		must.Get(j.file.WriteString(`{"Wall":`))
		reopen(0).file.Close()
		j.file.Close()
	}
}
