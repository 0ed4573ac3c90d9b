package adapter_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
)

const trafficFile = "testdata/traffic.jsonl"

var (
	update    = flag.Bool("update", false, "rewrite "+trafficFile+" from TestWithJepsen")
	runInPath = regexp.MustCompile(`^/v1/runs/[^/]+`)
)

// capture keeps the requests of the Clojure test's run named "wrapped test".
type capture struct {
	requests []request
	open     bool
}

func (c *capture) add(r request) {
	if r.Path == "/v1/runs" {
		c.open = strings.Contains(r.Body, `"wrapped test"`)
	}
	if c.open {
		r.Path = runInPath.ReplaceAllString(r.Path, "/v1/runs/RUN")
		c.requests = append(c.requests, r)
	}
}

func (c *capture) save(t *testing.T) {
	var text bytes.Buffer
	for _, r := range c.requests {
		if err := json.NewEncoder(&text).Encode(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(trafficFile, text.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}

// runDocument is the part of the server's replies that the replay looks at.
type runDocument struct {
	Run        string `json:"run"`
	Valid      *bool  `json:"valid?"`
	Ops        int    `json:"ops"`
	NemesisOps int    `json:"nemesis-ops"`
	Findings   []struct {
		ID string `json:"id"`
	} `json:"findings"`
	Op *struct {
		Decision int64 `json:"decision"`
	} `json:"op"`
}

func (f *front) post(t *testing.T, r request) (reply runDocument) {
	t.Helper()
	post := httptest.NewRequestWithContext(t.Context(), http.MethodPost, r.Path, strings.NewReader(r.Body))
	post.Header.Set("Authorization", "Bearer "+token)
	post.Header.Set("Content-Type", "application/edn")
	post.Header.Set("Accept", "application/json")
	answer := httptest.NewRecorder()
	f.ServeHTTP(answer, post)
	if err := json.Unmarshal(answer.Body.Bytes(), &reply); err != nil || answer.Code >= http.StatusMultipleChoices {
		t.Fatalf("POST %s %s: %d %s (%v)", r.Path, r.Body, answer.Code, answer.Body, err)
	}
	return reply
}

// The traffic is from real Jepsen, so this holds the server to it where there is no Jepsen.
func TestCapturedTrafficIsAccepted(t *testing.T) {
	text, err := os.ReadFile(trafficFile)
	if err != nil {
		t.Fatal(err)
	}
	f := startServer(t, nil)
	var run string
	var last runDocument
	var ops, nemesisEvents, decisions int
	for line := range bytes.Lines(text) {
		var r request
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		r.Path = strings.Replace(r.Path, "RUN", run, 1)
		if last = f.post(t, r); run == "" {
			run = last.Run
		}
		ops += strings.Count(r.Body, "{:index ")
		nemesisEvents += strings.Count(r.Body, ":process :nemesis")
		if last.Op != nil {
			decisions++
		}
	}
	if ops == 0 || last.Ops != ops || last.NemesisOps != nemesisEvents {
		t.Errorf("the server counted %d ops and %d of the nemesis, want %d and %d", last.Ops, last.NemesisOps, ops, nemesisEvents)
	}
	if decisions == 0 {
		t.Error("the server made no decision")
	}
	if last.Valid == nil || *last.Valid || len(last.Findings) != 1 {
		t.Errorf("the checker said invalid, but the run document is %+v", last)
	}
}
