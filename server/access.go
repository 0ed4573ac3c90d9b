package server

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"qnemesis/internal/api"
	"qnemesis/internal/mallory"
)

// guard stands before every route, because the server's answers become root
// commands on the test's nodes.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		err := s.checkAccess(r)
		if err == nil {
			next.ServeHTTP(w, r)
			return
		}
		if statusOf(err) == http.StatusUnauthorized {
			// Basic makes a browser ask for the token, which keeps it out of URLs.
			w.Header().Set("WWW-Authenticate", `Basic realm="qnemesis: the password is the token"`)
		}
		s.fail(w, r, err)
	})
}

func (s *Server) checkAccess(r *http.Request) error {
	switch {
	case !isSameOrigin(r):
		return refuse(http.StatusForbidden, "pages from other sites may not use this server (Origin %.80q)", r.Header.Get("Origin"))
	case s.config.Token != "" && mallory.Serves(r.URL.Path) && !api.HasToken(r, s.config.Token):
		return s.waiveToken(r)
	case s.config.Token != "":
		if r.URL.Path != healthPath && !api.HasToken(r, s.config.Token) {
			return refuse(http.StatusUnauthorized, "this server needs its token: set %s, or send Authorization: Bearer TOKEN", api.TokenVariable)
		}
	case !isLoopback(r.RemoteAddr):
		return refuse(http.StatusForbidden, "a server without a token answers only over loopback")
	case !isLoopback(r.Host):
		// Any site can point its own name at 127.0.0.1, and so pass for the same origin.
		return refuse(http.StatusForbidden, "a server without a token answers only to localhost, not to Host %.80q", r.Host)
	}
	return nil
}

func isSameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return true
	}
	page, err := url.Parse(origin)
	return err == nil && page.Host != "" && strings.EqualFold(page.Host, r.Host)
}

func isLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
