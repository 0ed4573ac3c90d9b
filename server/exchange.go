package server

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/mallory"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

const maxBodyBytes = 16 << 20

// refusal is an error with its HTTP status.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Errorf(format, args...)}
}

func badRequest(err error) error { return &refusal{http.StatusBadRequest, err} }

var (
	errClosing  = refuse(http.StatusServiceUnavailable, "the server is shutting down")
	errNoClock  = refuse(http.StatusServiceUnavailable, "the run's time is not known until its test asks for the next fault")
	errTooLarge = refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB: send smaller batches", maxBodyBytes>>20)
)

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	switch {
	case errors.Is(err, store.ErrNoRun):
		return http.StatusNotFound
	case errors.Is(err, nemesis.ErrFinished), errors.Is(err, store.ErrOpen):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

// endpoint returns the body of its reply, in the given format.
type endpoint func(*http.Request, edn.Format) ([]byte, error)

func (s *Server) answer(status int, serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.isClosing() {
			s.fail(w, r, errClosing)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		body, err := serve(r, replyFormat(r))
		if err != nil {
			s.fail(w, r, err)
			return
		}
		writeReply(w, r, status, body)
	}
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := statusOf(err)
	log := s.log.WithField("request", fmt.Sprintf("%.20s %.200s", r.Method, r.URL.Path)).WithField("status", status)
	switch {
	case status == http.StatusNotFound, status == http.StatusConflict, errors.Is(err, errNoClock), errors.Is(err, errClosing):
		// Agents poll into these in the ordinary course of a run.
		log.Debug(err)
	case status < http.StatusInternalServerError:
		log.Warn(err)
	default:
		log.Error(err)
	}
	// One string can always be printed.
	body, _ := replyFormat(r).Marshal(api.Failure{Error: err.Error()})
	if r.URL.Path == mallory.PollPath {
		body = append([]byte(mallory.AbortPrefix), body...)
	}
	writeReply(w, r, status, body)
}

func writeReply(w http.ResponseWriter, r *http.Request, status int, body []byte) {
	mediaType := api.EDNType
	switch {
	case mallory.Serves(r.URL.Path):
		mediaType = mallory.MediaType
	case replyFormat(r) == edn.JSON:
		mediaType = api.JSONType
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	// A client that has gone will send its request again.
	_, _ = w.Write(append(body, '\n'))
}

func mentions(r *http.Request, header, mediaType string) bool {
	return strings.Contains(strings.ToLower(r.Header.Get(header)), mediaType)
}

func bodyFormat(r *http.Request) edn.Format {
	if mentions(r, "Content-Type", api.JSONType) {
		return edn.JSON
	}
	return edn.EDN
}

func replyFormat(r *http.Request) edn.Format {
	switch {
	case mentions(r, "Accept", api.EDNType):
		return edn.EDN
	case mentions(r, "Accept", api.JSONType):
		return edn.JSON
	}
	return bodyFormat(r)
}

func readInput(r *http.Request, kind store.Kind) (*input, error) {
	raw, err := readRaw(r, kind)
	if err != nil {
		return nil, err
	}
	in, err := decode(raw)
	if err != nil {
		return nil, badRequest(err)
	}
	return in, nil
}

func readRaw(r *http.Request, kind store.Kind) (store.Input, error) {
	batch, err := api.QueryCount(r, "batch", nemesis.Unnumbered)
	if err != nil {
		return store.Input{}, badRequest(err)
	}
	body, err := readBody(r)
	return store.Input{Kind: kind, Batch: batch, Format: bodyFormat(r), Body: body}, err
}

func readBody(r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refuse(http.StatusUnsupportedMediaType, "Content-Encoding %.20q is not supported: send the body as it is", encoding)
	}
	body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
	_, err := body.ReadFrom(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, refuse(http.StatusRequestTimeout, "the body didn't arrive whole: %w", err)
	}
	return body.Bytes(), nil
}
