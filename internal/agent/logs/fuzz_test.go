package logs

import (
	"strings"
	"testing"
	"unicode/utf8"

	"qnemesis/internal/fuzz"
)

func FuzzTemplate(f *testing.F) {
	fuzz.Seed(f, 2000,
		`{"level":"info","ts":"2026-01-02T03:04:05.963Z","msg":"82b09d3b [term: 8] received a MsgVote from bc07c0d2"}`,
		`{"timestamp":"2026-01-01","fields":{"message":"stepping down","term":3}}`,
		`time="2026-01-02T15:04:05Z" level=info msg="lost \"leader\" 7" peer=alpha`,
		`[2026/01/02 03:04:05.950 +00:00] [INFO] [raft.rs:12] ["became leader"] [term=3]`,
		"\x1b[32mINFO\x1b[0m 711:M 02 Jan 2026 Replica 10.0.0.2:6379 opened /var/db/wal for user 'anné'",
	)
	for _, seed := range []string{`{"msg":"a [b] 1"}`, `{"fields":{"fields":{}}}`, `msg="a\"`, "(['\\", "\xff x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		got := NewMiner(nil).Template(line)
		if len(got) > maxTemplateBytes || !utf8.ValidString(got) || strings.ContainsAny(got, "0123456789\n") {
			t.Fatalf("%q gave %q", line, got)
		}
	})
}
