package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// The routes that agents use. Both the server and the etcd target answer them.
const (
	EventsRoute   = "POST /v1/runs/{run}/events"
	FiredRoute    = "POST /v1/runs/{run}/fired"
	ClockRoute    = "GET /v1/runs/{run}/clock"
	TriggersRoute = "GET /v1/runs/{run}/triggers"
	FoldsRoute    = "GET /v1/runs/{run}/folds"
)

// HasToken reports whether a request has the token, as a bearer's or as a browser's password.
func HasToken(r *http.Request, token string) bool {
	_, given, _ := r.BasicAuth()
	if scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = credentials
	}
	// Hashing hides the token's length too.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// QueryCount returns a natural number from a request's query, or absent.
func QueryCount(r *http.Request, name string, absent int64) (int64, error) {
	query := r.URL.Query()
	if !query.Has(name) {
		return absent, nil
	}
	n, err := strconv.ParseInt(query.Get(name), 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s=%.40s is not a natural number", name, query.Get(name))
	}
	return n, nil
}
