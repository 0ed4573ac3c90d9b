package mallory_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/fuzz"
	"qnemesis/internal/mallory"
	"qnemesis/server"
)

// An input is a test's requests: a path, a field's name and its value on each line.
func FuzzForms(f *testing.F) {
	const test = `
/test/start nodes ["n1" "n2" "n3"]
/client/invoke op {:f :cas, :value [1 [2 3]], :time 94328079, :process 3, :type :invoke}
/nemesis/op ctx {:time 9000000000, :free-threads #{:nemesis}}
/client/invoke op {:type :info, :f :kill, :value :one, :time 9100000000, :process :nemesis}
/client/complete op {:type :info, :f :kill, :value {"n1" ""}, :time 9200000000, :process :nemesis}
/firewall/enact pairs [["n1" "n2"]]
/nemesis/op ctx {:time 30000000000, :free-threads #{:nemesis}}`
	setup := func(packages string) string {
		return "/nemesis/setup nemesis {:nemeses (" + strings.Join(strings.Fields(packages), " ") + ")}"
	}
	fuzz.Seed(f, 200, setup(killOne)+test, setup(membership)+test)
	fork := newFork(f, server.Config{})
	f.Fuzz(func(t *testing.T, requests string) {
		fork.TB = t
		defer func() { fork.TB = f }()
		for line := range strings.Lines(requests) {
			words := strings.SplitN(line, " ", 3)
			if len(words) < 3 || !mallory.Serves(words[0]) {
				continue
			}
			status, reply := fork.try(words[0], words[1], words[2])
			if status >= http.StatusInternalServerError || strings.Contains(reply, "hit a bug") {
				t.Fatalf("%q: %d %s", requests, status, reply)
			}
			// The fork evaluates what it reads.
			if op, err := edn.Parse([]byte(reply)); status == http.StatusOK && reply != "" && (err != nil || hasTag(op)) {
				t.Fatalf("%q: the reply %s is not plain data (%v)", requests, reply, err)
			}
		}
	})
}

func hasTag(v edn.Value) bool {
	return v.Kind == edn.KindTagged || slices.ContainsFunc(v.Items, hasTag)
}
