package suites_test

import (
	"archive/zip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

// publishModule adds a module of one file to a folder that serves as a Go proxy.
func publishModule(t *testing.T, proxy, module, version, requirements, source string) {
	t.Helper()
	base := filepath.Join(proxy, module, "@v", version)
	manifest := "module " + module + "\n" + requirements
	if err := os.MkdirAll(filepath.Dir(base), 0o750); err != nil {
		t.Fatal(err)
	}
	file := must.Get(os.Create(base + ".zip"))
	archive := zip.NewWriter(file)
	for name, text := range map[string]string{"go.mod": manifest, "only.go": source} {
		must.Get(must.Get(archive.Create(module + "@" + version + "/" + name)).Write([]byte(text)))
	}
	if err := errors.Join(archive.Close(), file.Close(), os.WriteFile(base+".mod", []byte(manifest), 0o600),
		os.WriteFile(base+".info", []byte(`{"Version":"`+version+`"}`), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestEtcdIsInstalledOnlyFromOneReleasesModules(t *testing.T) {
	const client = "go.etcd.io/etcd/client/v2"
	proxy, cache := t.TempDir(), t.TempDir()
	publishModule(t, proxy, client, "v2.305.8", "", "package client")
	for _, version := range []string{"v3.5.7", "v3.5.8"} {
		publishModule(t, proxy, "go.etcd.io/etcd/server/v3", version, "require "+client+" v2.305.8",
			`package main; import _ "`+client+`"; func main() {}`)
	}
	for version, refusal := range map[string]string{
		"3.5.8":  "",
		"3.5.7":  "parts of another release than 3.5.7: " + client + "@v2.305.8",
		"3.5.99": "couldn't get go.etcd.io/etcd/server/v3@v3.5.99",
		"3.3.27": "from 3.4 on",
		"3.5":    "a whole release number",
	} {
		dir := t.TempDir()
		cmd := exec.CommandContext(t.Context(), testneed.Repo("jepsen-tests", "etcd", "install"), version, dir)
		cmd.Env = append(os.Environ(), "GOPROXY=file://"+proxy, "GOSUMDB=off", "GOMODCACHE="+cache, "GOFLAGS=-modcacherw")
		output, err := cmd.CombinedOutput()
		_, absent := os.Stat(filepath.Join(dir, "program"))
		if refused := refusal != ""; (err != nil) != refused || (absent != nil) != refused || !strings.Contains(string(output), refusal) {
			t.Errorf("%s: want the refusal %q, and got %v and %v:\n%s", version, refusal, err, absent, output)
		}
	}
}

func TestEtcdsWorkloadsAreChecked(t *testing.T) {
	for command, want := range map[string]string{
		"-w delete --nodes n1 --faults all --slow-compaction --health-checks": `:f :write, :value \[\d+ :absent\].*:revision \d+`,
		"-w lease --faults defrag,compact":                                    `:outcome :renewed`,
	} {
		t.Run(command, func(t *testing.T) {
			needPackages(t, "etcd")
			status, output, dir := runWith(t, []string{"QNEMESIS_STRATEGY=jepsen"}, strings.Fields("etcd --time-limit 15 "+command)...)
			if status != 0 {
				t.Fatalf("got status %d:\n%s", status, output)
			}
			history := must.Get(os.ReadFile(filepath.Join(dir, "store", "latest", "history.edn")))
			for _, op := range []string{want, `:f :compare-members, :value \{"n1" \{:revision \d+`} {
				if !regexp.MustCompile(op).Match(history) {
					t.Errorf("the history lacks %s", op)
				}
			}
		})
	}
}
