package analyze

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"qnemesis/internal/fuzz"
	"qnemesis/internal/must"
)

func FuzzHistory(f *testing.F) {
	fuzz.Seed(f, 400, tell(EDN), tell(JSON), tell(Table), tell(Log), gzipped(tell(EDN)))
	f.Fuzz(func(t *testing.T, text string) {
		r, err := analyzeText(t, text)
		if err != nil {
			if !strings.Contains(err.Error(), "line ") && !strings.HasPrefix(text, "\x1f\x8b") {
				t.Errorf("%q is refused without a line: %v", text, err)
			}
			return
		}
		if n := r.ByType; n.Invoke+n.OK+n.Fail+n.Info != r.Ops {
			t.Errorf("%q has %d ops, but %+v", text, r.Ops, n)
		}
	})
}

// Whatever lies beside a sound history, its ops are counted.
func FuzzFolder(f *testing.F) {
	fuzz.Seed(f, 200,
		"2026-01-02 03:04:04 Jepsen starting db\n2026-01-02T03:04:06.25Z elected at term 2\n2026-01-02 03:04:11 Jepsen starting db\n",
		`{"ts":1767323047.25,"msg":"compacting"}`+"\npanic: tocommit(9) is out of range\n\ngoroutine 1 [running]:\n",
		"7:M 02 Jan 2026 05:04:06.250 * up\nI0102 05:04:07.250000 1 up\nJan  2 05:04:08.250 n1 up\n",
		`{:valid? false, :stats {:valid? true}, :elle #a.Result{:valid? false, :anomaly-types (:G1c)}}`,
		"2026-01-02 03:04:01,000{GMT}\tINFO\t[main] jepsen.cli: Test options:\n {:concurrency 2,\n :nodes [\"n1\" \"n2\"]}\n"+
			"2026-01-02 03:04:05,000{GMT}\tINFO\t[jepsen test runner] jepsen.util: Relative time begins now\n",
	)
	folder := f.TempDir()
	must.Do(os.Mkdir(filepath.Join(folder, "n1"), 0o700))
	must.Do(os.WriteFile(filepath.Join(folder, "history.edn"), []byte(tell(EDN)), 0o600))
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"n1/db.log", "results.edn", "jepsen.log"} {
			must.Do(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		}
		if r, err := Analyze(t.Context(), Options{Path: folder, Run: "r"}); err != nil || counts(r) != storyCounts {
			t.Errorf("beside %q: %s (%v)", text, counts(r), err)
		}
	})
}
