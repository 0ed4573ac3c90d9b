package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
	"qnemesis/server"
)

// numbered repeats a format, with the numbers from 0.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+" ", i)
	}
	return text.String()
}

// These are the limits in docs/server.md.
func TestALimitCanBeReachedAndARefusalChangesNothing(t *testing.T) {
	config := server.Config{Data: t.TempDir()}
	s := open(t, config)
	run := must.Get(s.Start(t.Context(), setupNamed("register")))
	other := "/v1/runs/" + must.Get(s.Start(t.Context(), setupNamed("other"))).ID
	var test player
	for _, c := range []struct {
		route   string
		limit   int
		body    func(size int) string
		refusal string
	}{
		{"/ops", 16 << 20, func(n int) string { return strings.Repeat(" ", n) }, "over the limit of 16 MiB"},
		{"/ops", 512, func(n int) string {
			return "{:type :ok :value " + strings.Repeat("[", n-1) + "0" + strings.Repeat("]", n-1) + "}"
		}, "nesting too deep"},
		{"/ops", 1 << 20, func(n int) string {
			return "{:type :info :process :nemesis :value [" + strings.Repeat("0 ", n-1) + "]}"
		}, "forms"},
		{"", 256, func(n int) string { return `{:name "a" :nodes [` + numbered(`"n%d"`, n) + "]}" }, "it needs 1 to 256"},
		{"", 256, func(n int) string { return `{:name "a" :nodes ["n1"] :faults [` + numbered("{:f :f%d}", n) + "]}" }, "the limit is 256"},
		{"", 1024, func(n int) string {
			return `{:name "a" :nodes ["n1"] :faults [{:f :a :values [` + numbered("%d", n) + "]}]}"
		}, "the limit is 1024"},
		{"/next", 1024, func(n int) string { return "{:time 1 :offers [" + numbered("{:f :a :value %d}", n) + "]}" }, "the limit is 1024"},
		{"/events", 1024, func(n int) string { return `{:node "n1" :events [{:time 1 :kind "` + strings.Repeat("k", n) + `"}]}` }, "1 to 1024 bytes"},
	} {
		within, past := other+c.route, "/v1/runs/"+run.ID+c.route
		if c.route == "" {
			within, past = "/v1/runs", "/v1/runs"
		}
		if status, reply := s.ask("POST "+within, c.body(c.limit)); status >= http.StatusBadRequest {
			t.Errorf("%.50s: at the limit, %d %.200s", c.body(2), status, reply)
		}
		if status, reply := s.ask("POST "+past, c.body(c.limit+1)); status/100 != 4 || !strings.Contains(reply, c.refusal) {
			t.Errorf("%.50s: past the limit, %d %.200s", c.body(2), status, reply)
		}
		test.play(t, run, 10)
	}
	must.Get(run.Finish(t.Context(), valid))
	test.checkAgainstEngine(t, newEngine(), config.Data, run.ID)
}

func TestKindsPastTheLimitCountAsOne(t *testing.T) {
	s := open(t, server.Config{})
	run := must.Get(s.Start(t.Context(), setupNamed("register")))
	s.ask("POST /v1/runs/"+run.ID+"/events", `{:node "n1" :events [`+numbered(`{:time 1 :kind "k%d"}`, 2000)+"]}")
	if document := must.Get(run.Finish(t.Context(), valid)); document.Events != 2000 || document.EventKinds != 1024 {
		t.Errorf("%d events, of %d kinds", document.Events, document.EventKinds)
	}
}

// The next two would take long to reach over HTTP.

func TestACampaignHasRoomAgainWhenARunFinishes(t *testing.T) {
	engine := newEngine()
	for i := range 1024 {
		must.Get(engine.Start(fmt.Sprint(i), setupNamed("register")))
	}
	if _, err := engine.Start("next", setupNamed("register")); !strings.Contains(fmt.Sprint(err), "1024 open runs, which is the limit") {
		t.Errorf("past the limit: %v", err)
	}
	must.Do(engine.Run("0").Finish(valid))
	must.Get(engine.Start("next", setupNamed("register")))
}

func TestEventsAreTakenAgainWhenTheHistoryCatchesUp(t *testing.T) {
	const batches, perBatch = 64, 64 << 10
	setup := setupNamed("register")
	setup.Strategy = nemesis.Jepsen
	run := must.Get(must.Get(nemesis.NewCampaign(setup.Strategy)).Start("r", setup))
	batch := func(at time.Duration, events int) nemesis.Events {
		return nemesis.Events{Node: "n1", Through: at, Events: slices.Repeat([]nemesis.Event{{Time: at, Kind: "a"}}, events)}
	}
	for i := range batches {
		must.Do(run.AddEvents(nemesis.Unnumbered, batch(time.Duration(i+1)*time.Hour, perBatch)))
	}
	oneMore := batch(batches*time.Hour, 1)
	if err := run.AddEvents(nemesis.Unnumbered, oneMore); !strings.Contains(fmt.Sprint(err), "over 4194304 events are waiting") {
		t.Errorf("past the limit: %v", err)
	}
	must.Do(run.AddOps(nemesis.Unnumbered, []edn.Op{{Time: 90 * time.Minute, F: "read"}}))
	must.Do(run.AddEvents(nemesis.Unnumbered, oneMore))
}
