package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"qnemesis/internal/api"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
)

const (
	// A browser that takes longer than this over one message is dropped. It can come back with its cursor.
	liveWriteTimeout = time.Minute
	// A quiet run's document is sent again this often, so that its page can tell it from a server that has hung.
	liveRepeatEvery = 5 * time.Second
)

// watcher follows one run through the store. Nothing is queued for it: each
// read starts where the last one ended, so a slow browser only delays itself.
type watcher struct {
	server *Server
	run    store.Run
	cursor report.Cursor
}

func (s *Server) newWatcher(r *http.Request) (*watcher, error) {
	steps, stepsErr := api.QueryCount(r, "steps", 0)
	windows, windowsErr := api.QueryCount(r, "windows", 0)
	traces, tracesErr := api.QueryCount(r, "traces", 0)
	revisions, revisionsErr := api.QueryCount(r, "revisions", 0)
	if err := errors.Join(stepsErr, windowsErr, tracesErr, revisionsErr); err != nil {
		return nil, badRequest(err)
	}
	run, err := s.storedRun(r)
	return &watcher{s, run, report.Cursor{Steps: steps, Windows: windows, Traces: traces, Revisions: revisions}}, err
}

func (w *watcher) read() (report.Update, error) {
	w.server.refreshDocument(w.run.ID)
	run, err := w.server.store.Run(w.run.ID)
	if err != nil {
		return report.Update{}, err
	}
	update, err := report.News(w.server.store, run, w.cursor)
	if err == nil {
		w.cursor = update.Next
	}
	return update, err
}

// live sends a run's updates over a websocket until it has finished. A plain request gets one update.
func (s *Server) live(w http.ResponseWriter, r *http.Request) {
	var first report.Update
	watcher, err := s.newWatcher(r)
	if err == nil {
		first, err = watcher.read()
	}
	if err != nil {
		s.failPage(w, r, err)
		return
	}
	if !websocket.IsWebSocketUpgrade(r) {
		s.page(api.JSONType, func(w io.Writer, _ *http.Request) error { return json.NewEncoder(w).Encode(first) })(w, r)
		return
	}
	upgrader := websocket.Upgrader{
		CheckOrigin: isSameOrigin,
		Error: func(w http.ResponseWriter, r *http.Request, status int, reason error) {
			s.fail(w, r, &refusal{status, reason})
		},
	}
	socket, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	if err := watcher.stream(socket, first); err != nil {
		s.log.WithField("run", watcher.run.ID).Debugf("a live page left: %v", err)
	}
}

func (w *watcher) stream(socket *websocket.Conn, update report.Update) (err error) {
	gone := w.closeWhenDone(socket)
	var last report.Update
	var sent time.Time
	for {
		if update.Next != last.Next || !bytes.Equal(update.Document, last.Document) || time.Since(sent) > liveRepeatEvery {
			last, sent = report.Update{Next: update.Next, Document: update.Document}, time.Now()
			if err := errors.Join(socket.SetWriteDeadline(sent.Add(liveWriteTimeout)), socket.WriteJSON(update)); err != nil {
				return err
			}
		}
		if update.Finished() {
			return socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, "the run has finished"))
		}
		select {
		case <-gone:
			return nil
		case <-time.After(documentEvery):
		}
		if update, err = w.read(); err != nil {
			return err
		}
	}
}

// closeWhenDone closes the socket when the server closes, even in the middle
// of a write. The channel closes then, or when the browser leaves.
func (w *watcher) closeWhenDone(socket *websocket.Conn) <-chan struct{} {
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		// Reading answers pings and notices a close. Browsers have nothing else to say.
		for {
			if _, _, err := socket.NextReader(); err != nil {
				return
			}
		}
	}()
	go func() {
		select {
		case <-gone:
		case <-w.server.closing:
		}
		_ = socket.Close()
	}()
	return gone
}
