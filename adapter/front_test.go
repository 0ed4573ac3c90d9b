package adapter_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/sirupsen/logrus"

	"qnemesis/server"
)

const token = "a-token-for-tests"

// request is one POST that the adapter made.
type request struct {
	Path string `json:"path"`
	Body string `json:"body"`
}

// front stands before a real server. A POST to /weather/MODE makes that server
// seem up, down, hung, or lossy: applying requests, but losing some replies.
type front struct {
	url    string
	server http.Handler

	mu      sync.Mutex
	weather string
	changed chan struct{}
	served  int
	// onRequest, if set, sees each POST that reaches the server.
	onRequest func(request)
}

func startServer(t testing.TB, onRequest func(request)) *front {
	t.Helper()
	log := logrus.New()
	log.SetOutput(t.Output())
	log.SetLevel(logrus.WarnLevel)
	handler, err := server.New(server.Config{Data: t.TempDir(), Token: token, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	f := &front{server: handler, changed: make(chan struct{}), onRequest: onRequest}
	listener := httptest.NewServer(f)
	f.url = listener.URL
	t.Cleanup(func() {
		f.setWeather("up")
		listener.Close()
		if err := handler.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func (f *front) setWeather(weather string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.changed)
	f.weather, f.changed, f.served = weather, make(chan struct{}), 0
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if weather, ok := strings.CutPrefix(r.URL.Path, "/weather/"); ok {
		f.setWeather(weather)
		return
	}
	f.mu.Lock()
	f.served++
	weather, changed, served := f.weather, f.changed, f.served
	f.mu.Unlock()

	switch {
	case weather == "down":
		panic(http.ErrAbortHandler)
	case weather == "hung":
		<-changed
	case weather == "lossy" && served%3 != 0:
		f.server.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
	f.record(r)
	f.server.ServeHTTP(w, r)
}

func (f *front) record(r *http.Request) {
	if f.onRequest == nil || r.Method != http.MethodPost {
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.onRequest(request{Path: r.URL.RequestURI(), Body: string(body)})
}
