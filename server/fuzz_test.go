package server_test

import (
	"net/http"
	"strings"
	"testing"

	"qnemesis/internal/fuzz"
	"qnemesis/internal/must"
	"qnemesis/server"
)

// An input is a setup, and then a route and a body on each line.
func FuzzRequests(f *testing.F) {
	fuzz.Seed(f, 200,
		`{:name "a" :nodes ["n1" "n2"] :concurrency 2 :seed 7 :triggers? true :recovery-limit 5000000000 :faults [{:f :kill :values [:one ["n2"]] :undo {:f :start :value :all}}]}
ops {:type :invoke :process 0 :f :read :time 1000} {:type :ok :process 0 :f :read :time 2000}
events {:node "n1" :through 9000000000 :events [{:time 1200 :kind "vote" :send "m1"} {:time 1300 :kind "lead" :recv 7}]}
next {:time 9000000000 :offers [{:f :grow :value "n4" :heals? true}]}
ops {:type :info :process :nemesis :f :kill :value ["n2"] :decision 1 :time 9100000000} {:type :info :process :nemesis :f :kill :value {"n2" ""} :decision 1 :time 9200000000}
fired {:id 1 :node "n2" :peer "n1" :time 9300000000 :frozen? true}
next {:time 20000000000 :declined 2}
finish {:valid? false :summary "lost" :crashed "n1" :time 9000000000 :warnings ["w"]}`,
		`{"name":"b","nodes":["n1"],"strategy":"random","fault-rate":12.5,"faults":[{"f":"slow","values":[1,null],"effect":"pause"}]}
ops [{"type":"fail","process":1,"f":"read","time":5,"error":"timeout"}]
events {"node":"n1","through":9,"crashes":[{"time":7,"kind":"panic","summary":"boom"}],"health":{"dropped":3}}
next {"time":9000000000}
finish {"valid?":"unknown"}`,
	)
	s := open(f, server.Config{})
	f.Fuzz(func(t *testing.T, requests string) {
		mediaType := "application/edn"
		if strings.HasPrefix(requests, `{"`) {
			mediaType = "application/json"
		}
		post := func(path, body string) (int, string) {
			status, reply := s.ask("POST "+path, body, "Content-Type", mediaType, "Accept", "application/edn")
			if status >= http.StatusInternalServerError {
				t.Fatalf("%q: %s: %d %s", requests, path, status, reply)
			}
			return status, reply
		}
		setup, rest, _ := strings.Cut(requests, "\n")
		status, started := post("/v1/runs", setup)
		if status != http.StatusCreated {
			return
		}
		run := s.Run(strings.Split(started, `"`)[1])
		for line := range strings.Lines(rest) {
			switch route, body, _ := strings.Cut(line, " "); route {
			case "ops", "events", "next", "fired", "finish":
				post("/v1/runs/"+run.ID+"/"+route, body)
			}
		}
		if !must.Get(run.Finish(t.Context(), valid)).Finished {
			t.Errorf("%q: the run can't finish", requests)
		}
	})
}
