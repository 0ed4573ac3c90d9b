package report_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

// These tests use the real program, from end to end.

func commandIn(t *testing.T, dir string, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "QNEMESIS_") })
	return cmd
}

// awkwardFolder has a name that a shell would make much of.
func awkwardFolder(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), `ann's $(false) tests`)
	must.Do(os.Mkdir(dir, 0o750))
	return dir
}

func failedRun(t *testing.T, cmd *exec.Cmd) (doc nemesis.Document) {
	t.Helper()
	output, _ := cmd.Output()
	if err := json.Unmarshal(output, &doc); err != nil || len(doc.Findings) == 0 {
		t.Fatalf("want a finding, and got %v: %s", err, output)
	}
	return doc
}

func (b *tab) openFinding(file string, found nemesis.Finding) {
	run, _, _ := strings.Cut(found.ID, ".")
	b.do(chromedp.Navigate((&url.URL{Scheme: "file", Path: file, Fragment: "run=" + run + "&finding=" + found.ID}).String()))
	b.awaitText(found.Explanation, "The ops that the checker blames", "Save its schedule")
}

// expectAsPrinted runs the text of an element in a shell, from a folder that has nothing to do with it.
func (b *tab) expectAsPrinted(t *testing.T, script, id, want string) {
	t.Helper()
	line := fmt.Sprintf(script, b.value(`document.getElementById("`+id+`").textContent`))
	if output, _ := commandIn(t, t.TempDir(), "bash", "-c", line).Output(); !bytes.Contains(output, []byte(want)) {
		t.Errorf("%s\ngave %s", line, output)
	}
}

func (b *tab) saved(name string) string {
	_, text, _ := strings.Cut(b.value(`document.querySelector('a[download="`+name+`"]').href`), ",")
	return must.Get(url.PathUnescape(text))
}

func TestAReportsCommandsAndScheduleWorkElsewhere(t *testing.T) {
	b, qnemesis, dir := newTab(t), testneed.Qnemesis(t), awkwardFolder(t)
	found := failedRun(t, commandIn(t, dir, qnemesis, "run", "--bug", "read-at-startup", "--duration", "1h", "--json")).Findings[0]
	must.Do(commandIn(t, dir, qnemesis, "report", "-o", "report.html").Run())
	b.openFinding(filepath.Join(dir, "report.html"), found)
	b.expectAsPrinted(t, "%s", "replay", "The finding came back")
	b.expectAsPrinted(t, "%s --replays 2 --budget 10s", "shrink", "2 of 2 fresh replays failed")

	must.Do(commandIn(t, dir, qnemesis, "report", found.ID, "-o", "report.html").Run())
	b.do(chromedp.Navigate("about:blank"))
	b.openFinding(filepath.Join(dir, "report.html"), found)
	elsewhere, schedule := t.TempDir(), b.saved("bug.edn")
	must.Do(os.WriteFile(filepath.Join(elsewhere, "bug.edn"), []byte(schedule), 0o600))
	failedRun(t, commandIn(t, elsewhere, qnemesis, "replay", "bug.edn", "--json"))

	upstream := string(must.Get(commandIn(t, dir, qnemesis, "report", found.ID, "--bug-report", "-o", "-").Output()))
	for _, want := range []string{found.Explanation, schedule, "in 2 of 2 fresh replays", "in 1 of the campaign's 1 run", "qnemesis replay bug.edn"} {
		if !strings.Contains(upstream, want) {
			t.Errorf("the bug report lacks %q:\n%s", want, upstream)
		}
	}
	if b.saved("bug.md") != upstream {
		t.Errorf("the page has another bug report:\n%s", b.saved("bug.md"))
	}
}

func needJepsenAndEtcd(t *testing.T) (suite string) {
	testneed.Jepsen(t)
	testneed.Root(t)
	testneed.Program(t, "etcd", "etcd-server")
	return testneed.Repo("jepsen-tests", "run")
}

func TestTheReportInJepsensStoreExplainsAndReplaysAStaleRead(t *testing.T) {
	suite := needJepsenAndEtcd(t)
	b, qnemesis, dir := newTab(t), testneed.Qnemesis(t), awkwardFolder(t)
	doc := failedRun(t, commandIn(t, dir, qnemesis, "replay", testneed.Repo("jepsen-tests", "etcd", "stale-read.edn"), "--json", "--",
		suite, "etcd", "--serializable", "--password", "hunter2", "--time-limit", "{seconds}"))
	found := doc.Findings[0]
	if !strings.Contains(found.Explanation, "was acknowledged") || strings.Contains(found.Reproduce, "hunter2") {
		t.Errorf("got %q, to be replayed by %s", found.Explanation, found.Reproduce)
	}
	if results := must.Get(os.ReadFile(filepath.Join(doc.Store, "results.edn"))); !bytes.Contains(results, []byte(found.Explanation)) {
		t.Error("Jepsen's results lack the explanation")
	}
	b.openFinding(filepath.Join(doc.Store, "qnemesis.html"), found)
	b.expectAsPrinted(t, "QNEMESIS_SECRET_PASSWORD=hunter2; %s", "replay", "The finding came back")
}

func TestTheLivePageFollowsJepsenAcrossARestart(t *testing.T) {
	suite := needJepsenAndEtcd(t)
	b, qnemesis, dir := newTab(t), testneed.Qnemesis(t), t.TempDir()
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	must.Do(listener.Close())
	connection := client.New("http://"+address, "")
	serve := func() (kill func()) {
		server := commandIn(t, dir, qnemesis, "serve", "--listen", address)
		must.Do(server.Start())
		testneed.Eventually(t, "the server to listen", func() bool { return connection.Health(t.Context()) == nil })
		return func() { _, _ = server.Process.Kill(), server.Wait() }
	}
	kill := serve()
	jepsen := commandIn(t, dir, suite, "etcd", "--time-limit", "60")
	jepsen.Env = append(jepsen.Env, "QNEMESIS_URL=http://"+address, "QNEMESIS_BIN="+qnemesis)
	must.Do(jepsen.Start())
	var runs []nemesis.Document
	// The suite may have to be compiled first.
	for deadline := time.Now().Add(5 * time.Minute); len(runs) == 0 || runs[0].Faults == 0; time.Sleep(time.Second) {
		if runs = must.Get(connection.Runs(t.Context())); time.Now().After(deadline) {
			t.Fatal("no fault came")
		}
	}
	b.do(chromedp.Navigate("http://" + address + "/#run=" + runs[0].Run))
	b.awaitText("running", "Why the last fault was chosen")
	kill()
	b.await(`document.getElementById("status").textContent.startsWith("no answer")`)
	defer serve()()
	b.await(`document.getElementById("status").textContent === "live"`)
	if err := jepsen.Wait(); err != nil {
		t.Fatal(err)
	}
	b.await(`document.querySelector(".verdict").textContent === "pass"`)
	doc := must.Get(connection.Run(runs[0].Run).Document(t.Context()))
	history := must.Get(os.ReadFile(filepath.Join(doc.Store, "history.edn")))
	if b.awaitText(fmt.Sprintf("of %d", doc.Steps)); doc.Ops != int64(bytes.Count(history, []byte("\n"))) {
		t.Errorf("the server has %d ops, and the history %d", doc.Ops, bytes.Count(history, []byte("\n")))
	}
}
