package server_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/server"
)

// ask hands a request straight to the handler. Headers come as names and values in turn.
func (s site) ask(request, body string, headers ...string) (int, string) {
	method, path, _ := strings.Cut(request, " ")
	// MultiReader hides the length, as a chunked body does.
	r := httptest.NewRequest(method, path, io.MultiReader(strings.NewReader(body)))
	r.Host, r.RemoteAddr = "127.0.0.1:5000", "127.0.0.1:40000"
	for i := 0; i < len(headers); i += 2 {
		switch name, value := headers[i], headers[i+1]; name {
		case "Host":
			r.Host = value
		case "RemoteAddr":
			r.RemoteAddr = value
		default:
			r.Header.Set(name, value)
		}
	}
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func TestRepliesAndRefusals(t *testing.T) {
	s := open(t, server.Config{MaxOpenRuns: 3})
	run := "/v1/runs/" + must.Get(s.Start(t.Context(), setupNamed("register"))).ID
	const op = "{:type :invoke :process 0 :f :read :time 1}\n"
	asJSON := []string{"Content-Type", "application/json; charset=utf-8"}
	vote := func(node string) string {
		return `{:node "` + node + `" :through 7 :events [{:time 6 :kind "vote"}]}` + "\n"
	}
	for _, c := range []struct {
		request, body string
		headers       []string
		status        int
		want          string
	}{
		{"GET /healthz", "", nil, 200, `{:ok? true}`},
		{"GET /nowhere", "", nil, 404, `{:error "no such route: GET /nowhere"}`},
		{"GET /nowhere", "", []string{"Accept", "application/json"}, 404, `{"error":"no such route`},
		{"DELETE /v1/runs", "", nil, 405, `{:error "/v1/runs takes [GET POST], not DELETE"}`},
		{"GET /v1/runs/x", "", nil, 404, `no such run`},
		{"POST /v1/runs/x/finish", "{:valid? true}", nil, 404, `no such run`},

		{"POST /v1/runs", "", nil, 400, `unexpected end of input`},
		{"POST /v1/runs", `{:nodes ["n1"]}`, nil, 400, `:name is missing`},
		{"POST /v1/runs", `{:name "a" :nodes ["n1"] :strategy :best}`, nil, 400, `unknown strategy`},
		{"POST /v1/runs", `{:name "a" :nodes ["n1" 2]}`, nil, 400, `2 at [:nodes 1]: expected a string`},
		{"POST /v1/runs", strings.Repeat("[", 10<<20), nil, 400, `nesting too deep`},
		{"POST /v1/runs", `{:name "a" :nodes ["n1"] :without [:triggers] :faults [{:f :slow :values #{:25% 1/3}}]}`, nil, 201, `:strategy :adaptive}`},
		{"POST /v1/runs", `{"name":"a","nodes":["n1"],"strategy":"paper","faults":[{"f":"kill"}]}`, asJSON, 201, `"strategy":"paper"}`},

		{"POST " + run + "/ops?batch=0", op + "{:type :ok :f}", nil, 400, `map with an odd number of forms on line 2`},
		{"POST " + run + "/ops?batch=-1", op, nil, 400, `batch=-1 is not a natural number`},
		{"POST " + run + "/ops?batch=0", op + strings.Repeat(" ", 16<<20), nil, 413, `limit of 16 MiB`},
		{"POST " + run + "/ops?batch=0", op, []string{"Content-Encoding", "gzip"}, 415, `not supported`},
		{"GET " + run, "", nil, 200, `:ops 0 `},
		{"POST " + run + "/ops?batch=0", op + op, nil, 200, `{:received 2}`},
		{"POST " + run + "/ops?batch=0", op + op, nil, 200, `{:received 2}`},
		{"POST " + run + "/ops", `[{"type":"ok","process":0,"f":"read","time":2}]`, asJSON, 200, `{"received":1}`},
		{"POST " + run + "/ops", "", nil, 200, `{:received 0}`},
		{"GET " + run, "", nil, 200, `:ops 3 `},

		{"POST " + run + "/events", `{:node "n9" :through 5}`, nil, 400, `n9`},
		{"POST " + run + "/events", `{:node "n1" :through 5 :events [{:time 1 :kind "vote" :send "m1"}]}`, nil, 200, `{:received 1}`},
		{"POST " + run + "/events?batch=0", vote("n1") + vote("n2") + "{:node", nil, 400, `in map 3`},
		{"POST " + run + "/events?batch=0", strings.Repeat(vote("n1"), 1001), nil, 400, `over 1000 maps`},
		{"GET " + run, "", nil, 200, `:events 1 `},
		{"POST " + run + "/events?batch=0", vote("n1") + vote("n9"), nil, 400, `n9`},
		{"POST " + run + "/events?batch=0", vote("n1") + vote("n2") + vote("n3"), nil, 200, `{:received 3}`},
		{"POST " + run + "/events", "{:node \"n1\" :through 9 :events [\n{:time 8 :kind \"vote\"}]}\n", nil, 200, `{:received 1}`},
		{"GET " + run, "", nil, 200, `:events 5 `},
		{"POST " + run + "/next", `{:time 5 :offers [{:f :a :value [#"x" #object[Foo 0x1a "x"] ##NaN {:b :c d}]}]}`, nil, 200, `{:`},
		{"GET " + run + "/folds", "", nil, 200, `[]`},
		{"POST " + run + "/events", `{:node "n1" :through 9 :folds [{:kind "fn:a"} {:into "fn:a"}]}`, nil, 400, `fold 1`},
		{"POST " + run + "/events", `{:node "n1" :through 9 :folds [{:kind "fn:a"} {:kind "fn:b" :into "fn:c"}]}`, nil, 200, `{:received 0}`},
		{"GET " + run + "/folds?after=1", "", nil, 200, `[{:kind "fn:b" :into "fn:c"}]`},
		{"GET " + run + "/triggers?after=x", "", nil, 400, `after=x`},
		{"POST " + run + "/finish", `{:valid? 3}`, nil, 400, `:valid?`},
		{"POST " + run + "/finish", `{"valid?":"unknown"}`, asJSON, 200, `"valid?":"unknown"`},
		{"GET " + run, "", nil, 200, `:valid? :unknown`},
		{"POST " + run + "/next", `{:time 6}`, nil, 409, `finished`},
		{"GET /v1/runs", "", []string{"Accept", "application/json"}, 200, "},\n {\"run\":"},
	} {
		if status, reply := s.ask(c.request, c.body, c.headers...); status != c.status || !strings.Contains(reply, c.want) {
			t.Errorf("%s %.80s\n got %d %s\nwant %d %s", c.request, c.body, status, reply, c.status, c.want)
		}
	}
}

func TestAccess(t *testing.T) {
	const token = "open-sesame"
	plain, guarded := open(t, server.Config{}), open(t, server.Config{Token: token})
	bearer, basic := "Bearer "+token, "Basic "+base64.StdEncoding.EncodeToString([]byte("anyone:"+token))
	for _, c := range []struct {
		site    site
		path    string
		headers []string
		status  int
	}{
		{plain, "/v1/runs", []string{"Host", "localhost:5000", "Origin", "http://localhost:5000"}, http.StatusOK},
		{plain, "/v1/runs", []string{"Host", "[::1]:5000", "RemoteAddr", "[::1]:4"}, http.StatusOK},
		{plain, "/v1/runs", []string{"Origin", "http://site.example"}, http.StatusForbidden},
		{plain, "/v1/runs", []string{"Origin", "http://127.0.0.1:8080"}, http.StatusForbidden},
		{plain, "/v1/runs", []string{"Origin", "null"}, http.StatusForbidden},
		{plain, "/v1/runs", []string{"Host", "site.example:5000", "Origin", "http://site.example:5000"}, http.StatusForbidden},
		{plain, "/v1/runs", []string{"RemoteAddr", "192.0.2.1:4"}, http.StatusForbidden},
		{guarded, "/healthz", nil, http.StatusOK},
		{guarded, "/v1/runs", nil, http.StatusUnauthorized},
		{guarded, "/metrics", nil, http.StatusUnauthorized},
		{guarded, "/", nil, http.StatusUnauthorized},
		{guarded, "/v1/runs", []string{"Authorization", bearer + "x"}, http.StatusUnauthorized},
		{guarded, "/v1/runs", []string{"Authorization", bearer, "Host", "control:5000", "RemoteAddr", "192.0.2.1:4"}, http.StatusOK},
		{guarded, "/v1/runs", []string{"Authorization", basic}, http.StatusOK},
		{guarded, "/v1/runs", []string{"Authorization", basic, "Origin", "http://site.example"}, http.StatusForbidden},
	} {
		if status, reply := c.site.ask("GET "+c.path, "", c.headers...); status != c.status || strings.Contains(reply, token) {
			t.Errorf("%s %q: got %d %s, want %d", c.path, c.headers, status, reply, c.status)
		}
	}
	must.Get(guarded.Start(t.Context(), setupNamed("register")))
}
