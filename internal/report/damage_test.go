package report_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chromedp/chromedp"
	olympos "olympos.io/encoding/edn"

	"qnemesis/internal/api"
	"qnemesis/internal/must"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

func (s site) get(path, mediaType string) (status int, body string) {
	request := must.Get(http.NewRequest(http.MethodGet, s.URL+path, nil))
	request.Header.Set("Accept", mediaType)
	response, err := http.DefaultClient.Do(request)
	must.Do(err)
	defer response.Body.Close()
	return response.StatusCode, string(must.Get(io.ReadAll(response.Body)))
}

// damage runs SQL on the store, with the run as ?1, and undoes it when the test ends.
func (s site) damage(t testing.TB, run, table, assignments, where string) {
	key := "run"
	if table == "runs" {
		key = "id"
	}
	must.Get(s.tables.Exec(fmt.Sprintf("CREATE TABLE sound_%[1]s AS SELECT rowid AS n, * FROM %[1]s", table)))
	changed := must.Get(s.tables.Exec(fmt.Sprintf("UPDATE %s SET %s WHERE %s = ?1 AND %s", table, assignments, key, where), run))
	if must.Get(changed.RowsAffected()) == 0 {
		t.Fatalf("no row of %s was damaged", table)
	}
	t.Cleanup(func() {
		var columns string
		must.Do(s.tables.QueryRow("SELECT group_concat(name) FROM pragma_table_info(?)", table).Scan(&columns))
		must.Get(s.tables.Exec(fmt.Sprintf("REPLACE INTO %[1]s (rowid, %[2]s) SELECT * FROM sound_%[1]s; DROP TABLE sound_%[1]s", table, columns)))
	})
}

func (s site) threeFailures(t testing.TB) (middle string) {
	s.start(t, "bank", "").play().fail("lost")
	middle = s.start(t, "bank", "").play().fail("lost").Run
	s.start(t, "bank", "").play().fail("lost")
	return middle
}

// export returns what a writer says that it left out.
func (s site) export(write report.Writer, name string) (leftOut string, err error) {
	subject := must.Get(report.Find(s.db, name))
	subject.OnDamage = func(damage string) { leftOut += damage }
	err = write(io.Discard, s.db, subject)
	return leftOut, err
}

func TestADamagedDocumentCostsOnlyItsRun(t *testing.T) {
	s := newSite(t, "")
	run := s.threeFailures(t)
	damages := []string{
		"started = 'soon'", "started = 1e17", "updated = x'00'", "finished = 7", "served = 'yes'",
		`document_json = json_set(document_json, '$.warnings', NULL), document_edn = replace(document_edn, ':warnings', ':warnings nil :w')`,
		`document_json = json_set(document_json, '$.faults', 'six'), document_edn = replace(document_edn, ':faults ', ':faults "six" :f ')`,
		`document_json = json_set(document_json, '$.findings', json('[null]')), document_edn = replace(document_edn, ':findings', ':findings [{}] :f')`,
	}
	for _, text := range []string{
		"''", "'{}'", "'[]'", "'null'", "'nil'", "42", "x'ff00'", `'{"run": 5}'`, "'{:run 5}'", "substr(@, 1, 200)", "@ || ']'", "@ || @",
		"replace(@, 'findings', 'findinhs')", "replace(@, 'bank', 'b' || x'ff')", "replace(@, id, 'another')", "printf('%.*c', 100000, '[')",
	} {
		damages = append(damages, "document_json = "+strings.ReplaceAll(text, "@", "document_json")+", document_edn = "+strings.ReplaceAll(text, "@", "document_edn"))
	}
	for _, damage := range damages {
		t.Run(damage, func(t *testing.T) {
			s.damage(t, run, "runs", damage, "TRUE")
			named, want := "of run "+run+" is damaged", []string{"fail", store.Damaged, "fail"}

			var campaigns []report.Campaign
			_, overview := s.get("/v1/overview", api.JSONType)
			if err := json.Unmarshal([]byte(overview), &campaigns); err != nil || len(campaigns[0].Findings) != 1 || campaigns[0].Findings[0].Count != 2 ||
				!slices.EqualFunc(campaigns[0].Runs, want, func(r report.RunSummary, verdict string) bool { return r.Verdict == verdict }) {
				t.Errorf("the overview is %s", overview)
			}
			for mediaType, parse := range map[string]func([]byte, any) error{api.JSONType: json.Unmarshal, api.EDNType: olympos.Unmarshal} {
				var documents []nemesis.Document
				_, list := s.get("/v1/runs", mediaType)
				if err := parse([]byte(list), &documents); err != nil || !utf8.ValidString(list) || !strings.Contains(list, named) ||
					!slices.EqualFunc(documents, want, func(d nemesis.Document, verdict string) bool { return d.Verdict == verdict }) {
					t.Errorf("the list (%v) is %s", err, list)
				}
				for _, route := range []string{"", "/report", "/report?finding=" + run + ".1"} {
					if status, body := s.get("/v1/runs/"+run+route, mediaType); status != http.StatusInternalServerError || !strings.Contains(body, named) {
						t.Errorf("%q gave %d %.200s", route, status, body)
					}
				}
			}
			if leftOut, err := s.export(report.Write, "bank"); err != nil || !strings.Contains(leftOut, named) {
				t.Errorf("the campaign's report left out %q (%v)", leftOut, err)
			}
		})
	}
}

func TestACommentAfterADocumentDoesNotEndTheList(t *testing.T) {
	s := newSite(t, "")
	s.damage(t, s.start(t, "bank", "").fail("lost").Run, "runs", "document_edn = document_edn || ' ; edited'", "TRUE")
	if documents, err := s.client.Runs(t.Context()); err != nil || len(documents) != 1 || documents[0].Verdict != "fail" {
		t.Errorf("got %+v, %v", documents, err)
	}
}

func TestADamagedRecordCostsOnlyItself(t *testing.T) {
	s := newSite(t, "")
	id := s.threeFailures(t)
	run := must.Get(report.Find(s.db, id)).Runs[0]
	size := func(u report.Update) int { return len(u.Faults) + len(u.Steps) + len(u.Windows) + len(u.Traces) }
	whole := must.Get(report.News(s.db, run, report.Cursor{}))
	for _, part := range []struct{ name, table, column, where string }{
		{"the setup", "runs", "setup_edn", "TRUE"},
		{"step 1", "steps", "json", "number = 1"},
		{"window 0", "windows", "json", "number = 0"},
		{"trace " + id + ".1", "traces", "json", "finding != ''"},
	} {
		for _, text := range []string{"''", "'{}'", "'null'", "'[1]'", "x'ff'", "substr(" + part.column + ", 1, 30)", `'{"number": 99, "finding": "x"}'`, `'{"number": 1, "reward": 1e308}'`} {
			t.Run(part.table+" "+text, func(t *testing.T) {
				s.damage(t, id, part.table, part.column+" = "+text, part.where)
				named := part.name + " of run " + id + " is damaged"
				update, err := report.News(s.db, run, report.Cursor{})
				if err != nil || size(update) != size(whole)-1 || update.Next != whole.Next || !strings.Contains(fmt.Sprint(update.Damage), named) {
					t.Errorf("got %d of %d records, and %q (%v)", size(update), size(whole), update.Damage, err)
				}
				for _, name := range []string{id, "bank"} {
					if leftOut, err := s.export(report.Write, name); err != nil || !strings.Contains(leftOut, named) {
						t.Errorf("the report of %s left out %q (%v)", name, leftOut, err)
					}
				}
				if part.table != "traces" {
					return
				}
				if leftOut, err := s.export(report.WriteShiViz, "bank"); err != nil || !strings.Contains(leftOut, named) {
					t.Errorf("the campaign's log left out %q (%v)", leftOut, err)
				}
				if _, err := s.export(report.WriteShiViz, id+".1"); !strings.Contains(fmt.Sprint(err), named) {
					t.Errorf("the finding's log: %v", err)
				}
			})
		}
	}
}

func TestARunWithoutResultsIsNotDamaged(t *testing.T) {
	s := newSite(t, "")
	s.start(t, "bank", "").fail("lost")
	must.Do(s.db.Save(store.Update{Run: "new", Setup: &nemesis.Setup{Name: "bank"}}))
	if leftOut, err := s.export(report.Write, "bank"); err != nil || leftOut != "" {
		t.Errorf("the campaign's report left out %q (%v)", leftOut, err)
	}
}

func TestPagesShowDamage(t *testing.T) {
	b, s := newTab(t), newSite(t, "")
	lost := s.threeFailures(t)
	holed := s.start(t, "bank", "").play().fail("lost").Run
	s.damage(t, lost, "runs", "document_json = '<b>'", "TRUE")
	s.damage(t, holed, "steps", "json = '{'", "number > 0")
	s.damage(t, holed, "traces", "json = '{'", "TRUE")
	for _, url := range []string{s.URL + "/", s.reportURL(t, "bank")} {
		b.do(chromedp.Navigate(url))
		b.awaitText("Runs43 fail", "Runs lost11 damaged")
		if got := b.value(`[...document.querySelectorAll(".verdict")].map((v) => v.textContent)`); got != "fail,fail,damaged,fail" {
			t.Errorf("the results are %s", got)
		}
		b.value("location.hash = " + quoted("run="+lost))
		b.awaitText("the document of run " + lost + " is damaged")
		b.value("location.hash = " + quoted("run="+holed))
		b.awaitText("step 1 of run "+holed+" is damaged", "and 1 more after it", "1 to 1 of 1")
		b.value("location.hash = " + quoted("run="+holed+"&finding="+holed+".1"))
		b.awaitText("read 1 after 2", "of run "+holed+" is damaged")
	}
}
