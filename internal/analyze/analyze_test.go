package analyze

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

func analyzeText(t testing.TB, text string) (Result, error) {
	return Analyze(t.Context(), Options{Path: "-", Stdin: strings.NewReader(text), Run: "r"})
}

func counts(r Result) string {
	n := r.ByType
	return fmt.Sprintf("%d\tinvoke=%d ok=%d fail=%d info=%d\t%d", r.Ops, n.Invoke, n.OK, n.Fail, n.Info, r.NemesisOps)
}

func warned(r Result, words string) bool {
	return slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.Contains(w, words) })
}

func eachExpected(folder string, check func(path, counts, last string)) {
	text := string(must.Get(os.ReadFile(filepath.Join(folder, "EXPECTED.tsv"))))
	for _, line := range strings.Split(strings.TrimSpace(text), "\n")[1:] {
		if row := strings.Split(line, "\t"); row[1] != "-" {
			check(filepath.Join(folder, row[0]), strings.Join(row[1:4], "\t"), row[4])
		}
	}
}

func TestForms(t *testing.T) {
	eachExpected(testneed.Repo("edn", "testdata", "forms"), func(path, want, problem string) {
		r, err := Analyze(t.Context(), Options{Path: path, Run: "r"})
		switch cutOff := strings.HasPrefix(problem, "unexpected end"); {
		case problem != "-" && !cutOff:
			if err == nil || err.Error() != path+": "+problem {
				t.Errorf("%s: got the error %v, want %s", path, err, problem)
			}
		case err != nil || counts(r) != want || warned(r, "cut off: "+problem) != cutOff:
			t.Errorf("%s: got %s and %q (%v), want %s", path, counts(r), r.Warnings, err, want)
		}
	})
}

func TestOtherPeoplesHistories(t *testing.T) {
	eachExpected(testneed.SharedData(t, "histories"), func(path, want, _ string) {
		if r, err := Analyze(t.Context(), Options{Path: path, Run: "r"}); err != nil || counts(r) != want {
			t.Errorf("%s: got %s (%v), want %s", path, counts(r), err, want)
		}
	})
}

func TestRealStoreFolders(t *testing.T) {
	for name, want := range map[string]string{"faults": "pass", "no-faults": "pass", "stale-reads": "fail"} {
		r := must.Get(Analyze(t.Context(), Options{Path: testneed.SharedData(t, "etcd/"+name), Run: "r"}))
		if r.Verdict != want || len(r.Analysis.Logs) != 3 || r.Events == 0 || (len(r.Findings) == 1) != (want == "fail") {
			t.Errorf("%s: %s, with %d lines of %q, and the findings %+v", name, r.Verdict, r.Events, r.Analysis.Logs, r.Findings)
		}
	}
}

// story is one client's ten seconds: n1 is dead from the third to the sixth, and reads fail meanwhile.
var story = func() (ops []storyOp) {
	faults := map[int]string{3: "kill", 6: "start"}
	for second := range 10 {
		at := time.Duration(second) * time.Second
		if f := faults[second]; f != "" {
			ops = append(ops, storyOp{at, ":nemesis", "info", f, "nil"}, storyOp{at + time.Second/10, ":nemesis", "info", f, `{"n1" "done"}`})
		}
		outcome := "ok"
		if 3 <= second && second < 6 {
			outcome = "fail"
		}
		ops = append(ops, storyOp{at + time.Second/5, "0", "invoke", "read", "nil"}, storyOp{at + time.Second/2, "0", outcome, "read", "1"})
	}
	return ops
}()

type storyOp struct {
	at                      time.Duration
	process, kind, f, value string
}

var storyBegan = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func tell(format Format) string {
	var text strings.Builder
	logged := func(at time.Duration) string {
		return storyBegan.Add(at).Format("2006-01-02 15:04:05,000") + "{GMT}\tINFO\t[jepsen worker 0] jepsen.util: "
	}
	if format == Log {
		text.WriteString(logged(0) + "Relative time begins now\n")
	}
	toJSON := strings.NewReplacer(":nemesis", `"nemesis"`, "nil", "null", `" "`, `":"`)
	for i, op := range story {
		columns := fmt.Sprintf("%s\t:%s\t:%s\t%s\n", op.process, op.kind, op.f, op.value)
		text.WriteString(map[Format]string{
			EDN:   fmt.Sprintf("{:index %d, :time %d, :process %s, :type :%s, :f :%s, :value %s}\n", i, op.at, op.process, op.kind, op.f, op.value),
			JSON:  toJSON.Replace(fmt.Sprintf(`{"time":%d,"process":%s,"type":%q,"f":%q,"value":%s}`+"\n", op.at, op.process, op.kind, op.f, op.value)),
			Table: columns,
			Log:   logged(op.at) + columns,
		}[format])
	}
	return text.String()
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must.Get(w.Write([]byte(text)))
	must.Do(w.Close())
	return packed.String()
}

const storyCounts = "24\tinvoke=10 ok=7 fail=3 info=4\t4"

func TestEveryFormatTellsTheSameStory(t *testing.T) {
	savings := map[string]func(string) string{
		"BOM":           func(s string) string { return "\uFEFF" + s },
		"CRLF":          strings.NewReplacer("\n", "\r\n").Replace,
		"CR":            strings.NewReplacer("\n", "\r").Replace,
		"blank lines":   func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n\n") },
		"no last break": strings.TrimSpace,
		"gzip":          gzipped,
		"UTF-16": func(s string) string {
			return must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
		},
		"no :index": func(s string) string { return regexp.MustCompile(`:index \d+, `).ReplaceAllString(s, "") },
	}
	for _, format := range []Format{EDN, JSON, Table, Log} {
		plain := must.Get(analyzeText(t, tell(format)))
		if counts(plain) != storyCounts || plain.Analysis.Format != format || plain.Faults != 1 || len(plain.Analysis.Effects) != 1 {
			t.Fatalf("%s: got %s, and %+v", format, counts(plain), plain.Analysis)
		}
		kill, calm := plain.Analysis.Effects[0], plain.Analysis.Calm
		if kill.F != "kill" || kill.Clients.Fail != 3 || kill.Clients.OK != 0 || calm.Clients.OK != 7 || format != Table && kill.Time != 3100*time.Millisecond {
			t.Errorf("%s: the kill did %+v, and otherwise %+v", format, kill, calm)
		}
		for name, save := range savings {
			if got, err := analyzeText(t, save(tell(format))); err != nil || !reflect.DeepEqual(got, plain) {
				t.Errorf("%s with %s: got %+v (%v), want %+v", format, name, got, err, plain)
			}
		}
	}
}

func TestALogCopiedFromAWebPageTellsTheSameStory(t *testing.T) {
	plain := must.Get(analyzeText(t, tell(Log)))
	for _, spaces := range []string{" ", "time begins"} {
		copied := strings.ReplaceAll(tell(Log), spaces, strings.ReplaceAll(spaces, " ", "\u00a0"))
		if got, err := analyzeText(t, copied); copied == tell(Log) || err != nil || !reflect.DeepEqual(got, plain) {
			t.Errorf("with no-break spaces in %q: got %+v (%v), want %+v", spaces, got, err, plain)
		}
	}
}

func TestMissingTimesChangeNoCount(t *testing.T) {
	r := must.Get(analyzeText(t, regexp.MustCompile(`:time \d+, `).ReplaceAllString(tell(EDN), "")))
	if counts(r) != storyCounts || r.Faults != 1 || r.Analysis.Timed || r.FaultsPerMinute != 0 {
		t.Errorf("got %s, %d faults at %v a minute, and %+v", counts(r), r.Faults, r.FaultsPerMinute, r.Analysis)
	}
}

func TestACutAnywhereKeepsTheOpsBeforeIt(t *testing.T) {
	for _, format := range []Format{EDN, JSON, Table, Log} {
		text := tell(format)
		for end := strings.LastIndex(strings.TrimSpace(text), "\n"); end < len(text); end++ {
			if r, err := analyzeText(t, text[:end]); err != nil || r.Ops < int64(len(story))-1 {
				t.Errorf("%s, ending in %q: %d ops (%v)", format, text[end-20:end], r.Ops, err)
			}
		}
	}
	packed := gzipped(tell(EDN))
	if r := must.Get(analyzeText(t, packed[:len(packed)-20])); r.Ops == 0 || !warned(r, "cut off") {
		t.Errorf("a cut gzip gave %d ops and %q", r.Ops, r.Warnings)
	}
}

func TestBrokenFilesSayWhereAndWhy(t *testing.T) {
	damaged := []byte(gzipped(tell(EDN)))
	damaged[len(damaged)-8]++
	for text, want := range map[string]string{
		string(damaged): "gzip: invalid checksum",
		"0\t:invoke\t:read\tnil\n0\t:okay\t:read\t1\n":                 ":type :okay is not invoke, ok, fail or info on line 2",
		"0\t:invoke\t:read\tnil\nhello\n":                              `expected an op, found "hello" on line 2`,
		"{:type :ok :value [1\n" + tell(EDN):                           "op that is never closed on line 1",
		"{:type :ok :time 1}\n\n{:type :ok :time 1767323045000000000}": "years from another op's on line 3",
		"name,age\nann,3\n":                                            "expected a history on line 1",
		"JEPSEN\x00\x00\x00\x01":                                       "Jepsen's binary store file",
		tell(Log) + tell(Log):                                          "a second begins on line 26",
	} {
		if _, err := analyzeText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestAStoreFolderGivesItsVerdictAndCrashes(t *testing.T) {
	line := func(at time.Duration, text string) string {
		return storyBegan.Add(at).Format(time.RFC3339Nano) + " " + text + "\n"
	}
	store := t.TempDir()
	for name, text := range map[string]string{
		"history.edn.gz": gzipped(tell(EDN)),
		"jepsen.log":     tell(Log),
		"results.edn":    `{:valid? false, :stats {:valid? true}, :elle {:valid? false, :anomaly-types (:G1c)}}`,
		"n1/db.log":      line(-time.Second, "starting") + line(time.Second, "elected at term 2") + line(7*time.Second, "elected at term 3"),
		"n2/db.log":      line(8*time.Second, "compacting") + "panic: tocommit(9) is out of range\n\ngoroutine 1 [running]:\n",
		"n1/000003.log":  "\x8e\x01\x02\x00\x01\x03\x00\x04\x01\x05\x02\x01\n" + line(2*time.Second, "a stored value") + "panic: only data\n",
	} {
		path := filepath.Join(store, "latest", name)
		must.Do(os.MkdirAll(filepath.Dir(path), 0o755))
		must.Do(os.WriteFile(path, []byte(text), 0o644))
	}
	r := must.Get(Analyze(t.Context(), Options{Path: store, Run: "r"}))
	var printed strings.Builder
	must.Do(r.Print(&printed))
	for _, want := range []string{"fail (:valid? false)", "nodes    n1 n2;", "the elle checker rejected the history: G1c", "n2: panic: tocommit(9)", "000003.log was left out: it is binary"} {
		if !strings.Contains(printed.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &printed)
		}
	}
	if len(r.Findings) != 2 {
		t.Errorf("got the findings %+v", r.Findings)
	}
}

func TestNodesThatAreWronglyGuessedDontStopTheAnalysis(t *testing.T) {
	folder := t.TempDir()
	files := map[string]string{"history.edn": tell(EDN), "jepsen.log": "{:nodes [\"n1\" \"n1\"]}\n"}
	for n := range maxNodes + 1 {
		files[fmt.Sprint("n", n, "/db.log")] = ""
	}
	for name, text := range files {
		must.Do(os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		must.Do(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	r := must.Get(Analyze(t.Context(), Options{Path: folder, Run: "r"}))
	if counts(r) != storyCounts || !warned(r, "nodes in Jepsen's log were left out") || !warned(r, "n256 were left out") {
		t.Errorf("got %s and %q", counts(r), r.Warnings)
	}
}

func TestStamps(t *testing.T) {
	want := time.Date(2026, 1, 2, 3, 4, 5, 250e6, time.UTC)
	for _, line := range []string{
		"2026-01-02T03:04:05.25Z up", "2026/01/02 05:04:05.250 +0200 up", "2026-01-02 03:04:05,250{GMT} up", `{"ts":1767323045.25,"msg":"up"}`,
		"7:M 02 Jan 2026 03:04:05.250 * up", "I260102 03:04:05.250000 1 up", "I0102 03:04:05.250000 1 up", "Jan  2 03:04:05.250 n1 up",
	} {
		// The year before is nearest, and wrong.
		if got, ok := stampIn([]byte(line), want.AddDate(0, 0, -5)); !ok || !got.Equal(want) {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
