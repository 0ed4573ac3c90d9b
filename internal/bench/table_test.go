package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

const sample = `id	suite	affected	fixed	class	held-out	upstream	flags	control	signature
a-1	a	1.0	1.1	narrow,long	no	https://example.com/1	-w set	-	: lost$
a-2	a	debian	none	long	yes	none	--often	-	^crash: "boom"
b-1	b	@abc	@def	sequence	no	none	-	-	G1a
b-2	b	2.0	none	long	ours	none	--rare	--rare	lost
`

func loadText(t *testing.T, text string) ([]Bug, error) {
	path := filepath.Join(t.TempDir(), "bugs.tsv")
	must.Do(os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func TestATableIsTheSameHoweverItWasSaved(t *testing.T) {
	want := must.Get(loadText(t, sample))
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for how, text := range map[string]string{
		"a capital":      strings.Replace(sample, "suite", "Suite", 1),
		"CRLF and a BOM": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR alone":       strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16":         string(wide),
		"padded":         strings.ReplaceAll(sample, "\t", " \t ") + "\n\n",
		"quoted cells":   strings.Replace(sample, `^crash: "boom"`, `"^crash: ""boom"""`, 1),
		"with a note":    strings.ReplaceAll(sample, "\n", "\tnote\n"),
	} {
		if got, err := loadText(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", how, got, err)
		}
	}
}

func TestABadTableIsRefusedByLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"\t", ",", ":1: there is no column"},
		{"a-2", "a-1", ":3: a-1 is listed twice"},
		{"\tb\t", "\t../b\t", ":4: id and suite"},
		{"1.1", "1.0", ":2: the control is the same"},
		{"--often", "-", ":3: the control is the same"},
		{"set\t-", "set\t--safe", ":2: control is for"},
		{"@abc", "@../x", ":4: affected is"},
		{"narrow", "thin", ":2: class is"},
		{"ours", "no", ":5: the control is the same"},
		{"yes", "y", ":3: held-out is"},
		{"G1a", ".*", ":4: the signature would match any"},
		{"G1a", "(", ":4: signature:"},
		{"\tG1a", "", ":4: there are 9 cells"},
	} {
		if _, err := loadText(t, strings.ReplaceAll(sample, c.old, c.new)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("with %q for %q: got %v, want %q", c.new, c.old, err, c.want)
		}
	}
}

func TestSelect(t *testing.T) {
	bugs := must.Get(loadText(t, sample))
	for names, want := range map[string]string{"b-1 a-1": "a-1 b-1", "a": "a-1 a-2", "long": "a-1 a-2", "tuning": "a-1 b-1", "held-out b": "a-2 b-1",
		"": "a-1 a-2 b-1", "ours": "b-2", "all b-2": "a-1 a-2 b-1 b-2"} {
		var got []string
		for _, bug := range must.Get(Select(bugs, strings.Fields(names))) {
			got = append(got, bug.ID)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, want %s", names, got, want)
		}
	}
	for name, want := range map[string]string{"c": ", ours", "none": "no bug is chosen"} {
		if got, err := Select(bugs, []string{name}); !strings.HasSuffix(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, %v", name, got, err)
		}
	}
}

func TestABugOfOursWithNoControlIsNeverCalledFixed(t *testing.T) {
	own := must.Get(Select(must.Get(loadText(t, sample)), []string{"ours"}))
	if command, err := (Suites{}).command(own[0], true); !strings.Contains(fmt.Sprint(err), "no control") {
		t.Errorf("got %q, %v", command, err)
	}
	if _, known, err := (Suites{}).Compared(own, time.Minute); err != nil || !slices.Equal(known["b-2"].Fixed, known["b-2"].Affected) {
		t.Errorf("its pilots run %q: %v", known["b-2"].Fixed, err)
	}
}

func TestOurBugsAreNeverAveragedWithPublishedOnes(t *testing.T) {
	mixed := must.Get(Select(must.Get(loadText(t, sample)), []string{"all", "ours"}))
	if listed, _, err := (Suites{}).Compared(mixed, time.Minute); !strings.Contains(fmt.Sprint(err), "apart from") {
		t.Errorf("got %v, %v", listed, err)
	}
}

func TestEveryKeptBugHasASuiteAndASchedule(t *testing.T) {
	suites := Suites{Folder: testneed.Repo("jepsen-tests")}
	var listed []string
	for _, bug := range must.Get(Load(filepath.Join(suites.Folder, "bugs.tsv"))) {
		listed = append(listed, filepath.Join(suites.Folder, bug.Suite, "bugs", bug.ID+".edn"))
		if schedule, err := suites.Schedule(bug); err != nil || len(schedule.Ops) == 0 {
			t.Errorf("%s has %d ops: %v", bug.ID, len(schedule.Ops), err)
		}
		for _, flag := range slices.Concat(bug.Flags, bug.Control) {
			if name, _, _ := strings.Cut(flag, "="); slices.Contains([]string{"--faults", "--function", "--agent", "--time-limit"}, name) {
				t.Errorf("%s chooses its own %s", bug.ID, name)
			}
		}
	}
	slices.Sort(listed)
	if kept := must.Get(filepath.Glob(filepath.Join(suites.Folder, "*", "bugs", "*.edn"))); !slices.Equal(slices.Sorted(slices.Values(kept)), listed) {
		t.Errorf("the schedules are %v, and the table has %v", kept, listed)
	}
}
