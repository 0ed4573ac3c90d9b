package etcd

import (
	"strings"
	"testing"

	"qnemesis/internal/finding/crashlog"
)

func TestACrashIsSummedUpAsAnAgentWould(t *testing.T) {
	for log, want := range map[string]string{
		`{"level":"panic","msg":"no snapshot"}` + "\npanic: no snapshot": "panic: no snapshot",
		`{"level":"fatal","msg":"discovery failed","error":"bad wal"}`:   "fatal: discovery failed: bad wal",
		`{"level":"info","msg":"closed"}`:                                "etcd exited with status 2",
	} {
		queue := newCrashQueue()
		queue.add(crash{"n1", "etcd on n1 ended by itself (exit status 2):\n" + lastWords("up\n"+log)})
		if summary, _, _ := strings.Cut(queue.take()[0].evidence, "\n"); crashlog.Headline(summary) != want {
			t.Errorf("%s\ngave %q, want %q", log, summary, want)
		}
	}
}
