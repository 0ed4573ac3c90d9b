package server_test

import (
	"net/http"
	"testing"

	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

func TestStartsOnDamagedRuns(t *testing.T) {
	config := server.Config{Data: t.TempDir()}
	s := open(t, config)
	var p player
	finished, running := must.Get(s.Start(t.Context(), setupNamed("register"))), must.Get(s.Start(t.Context(), setupNamed("register")))
	must.Get(finished.Finish(t.Context(), valid))
	p.play(t, running, 60)
	s.stop(t)
	must.Get(openTables(t, config.Data).Exec(`UPDATE steps SET json = '{'; UPDATE windows SET json = '{';
		UPDATE runs SET updated = 'never', served = 'yes', setup_edn = '{', document_json = '{', document_edn = '{'`))

	s = open(t, config)
	p.play(t, s.Run(running.ID), 60)
	if documents := must.Get(s.Runs(t.Context())); len(documents) != 2 || documents[0].Verdict != store.Damaged || documents[1].Ops != p.sent {
		t.Errorf("after %d ops the runs are %+v", p.sent, documents)
	}
	if _, err := s.Run(finished.ID).Next(t.Context(), nemesis.Request{}); client.Status(err) != http.StatusConflict {
		t.Errorf("a request to the finished run: %v", err)
	}
}
