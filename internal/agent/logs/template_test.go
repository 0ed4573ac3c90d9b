package logs

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTemplates(t *testing.T) {
	miner := NewMiner([]string{"alpha", "db-east"})
	for line, want := range map[string]string{
		`{"level":"info","ts":"2026-12-25T04:08:18.963Z","msg":"82b09d3b4b0ca290 became leader at term 2"}`: "became leader at term",
		`{"msg":"b0ca290 [term: 8] received a MsgVote message with higher term from bc07c0d2 [term: 9]"}`:   "received a MsgVote message with higher term from",
		`{"msg":"82b0 switched to configuration voters=(7762152103627599085 94171996988)"}`:                 "switched to configuration voters",
		`{"timestamp":"2026-01-01","fields":{"message":"stepping down","term":3}}`:                          "stepping down",
		`{"term":3,"role":"leader"}`: "role term",
		`time="2026-01-02T15:04:05Z" level=info msg="lost leader 7" peer=alpha`:                    "lost leader",
		`2026-12-25 04:08:18.950123 I | etcdserver: saved snapshot at index 10001`:                 "I etcdserver saved snapshot at index",
		`711:M 25 Dec 2026 04:08:18.950 * Replica 10.0.0.2:6379 asks for synchronization`:          "Replica asks for synchronization",
		`INFO  [GossipStage:1] 2026-12-25 04:08:18,950 Gossiper.java:1011 - /10.0.0.2 is now DOWN`: "INFO is now DOWN",
		`I1225 04:08:18.950123 4242 raft.cc:77] Couldn't reach db-east after 5 ms`:                 "Couldn't reach after",
		`[2026/12/25 04:08:18.950 +00:00] [INFO] [raft.rs:12] ["became leader"] [term=3]`:          "became leader",
		`Fri Dec 25 04:08:18 UTC 2026 opened /var/db/wal for user 'ann' on alpha.example.com`:      "opened for user on",
		"\x1b[32mINFO\x1b[0m session deadbeefcafe expired":                                         "INFO session expired",
		"\tat org.example.Main.main(Main.java:3)":                                                  "",
		"12345 0x1f": "",
	} {
		if got := miner.Template(line); got != want {
			t.Errorf("%s\n got %q\nwant %q", line, got, want)
		}
	}
}

func TestVariablesMakeNoNewKinds(t *testing.T) {
	miner := NewMiner([]string{"alpha", "beta"})
	variable := rapid.OneOf(
		rapid.Map(rapid.Int64(), func(n int64) string { return fmt.Sprint(n) }),
		rapid.Map(rapid.Uint64(), func(n uint64) string { return fmt.Sprintf("%016x", n) }),
		rapid.Map(rapid.Int64(), func(n int64) string { return time.Duration(n).String() }),
		rapid.Map(rapid.Int64Range(0, 1<<32), func(n int64) string { return time.Unix(n, 0).UTC().Format(time.UnixDate) }),
		rapid.StringMatching(`10\.\d{1,3}\.\d{1,3}\.\d{1,3}:\d{2,5}|\[fe80::[a-f]{1,4}\]:\d+|alpha|beta|/[a-z/]+|'[a-z ]*'`),
		rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`),
	)
	rapid.Check(t, func(t *rapid.T) {
		text := fmt.Sprintf("%s sent vote to %s, term=%d", variable.Draw(t, "a"), variable.Draw(t, "b"), rapid.Int().Draw(t, "c"))
		for _, line := range []string{text, fmt.Sprintf(`{"msg":%q}`, text), fmt.Sprintf(`level=info msg=%q`, text)} {
			if got := miner.Template(line); got != "sent vote to term" {
				t.Fatalf("%s gave %q", line, got)
			}
		}
	})
}
