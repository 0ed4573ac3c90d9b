package suites_test

import (
	"regexp"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

func TestNATSLosesMessagesWithItsPowerUnlessItSyncs(t *testing.T) {
	needPackages(t, "nats")
	env := []string{"QNEMESIS_SCHEDULE=" + testneed.Repo("jepsen-tests", "nats", "bugs", "nats-7564.edn")}
	for flags, want := range map[string]int{"": 1, "--sync-always": 0} {
		status, output, _ := runWith(t, env, strings.Fields("nats --faults all --time-limit 15 "+flags)...)
		lost := regexp.MustCompile(`:lost-count [1-9]`).MatchString(output)
		if status != want || lost != (want == 1) {
			t.Errorf("%q: got status %d, want %d:\n%s", flags, status, want, output)
		}
	}
}

func TestNATSDeliversItsQueue(t *testing.T) {
	needPackages(t, "nats")
	status, output, _ := run(t, strings.Fields("nats -w queue --faults none --time-limit 5")...)
	if status != 0 || !strings.Contains(output, ":all-delivered {:valid? true") {
		t.Errorf("got status %d:\n%s", status, output)
	}
}
