// Package docker_test checks the images and the compose cluster as far as is possible without a Docker engine.
package docker_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

// fakeDocker records its calls, and gives a suite the status of an invalid test.
const fakeDocker = `#!/bin/sh
echo "$*" >>calls
[ "$2" != run ]
`

// runSuite runs docker/run in a copy of the folder, and returns that.
func runSuite(t *testing.T, repo string) (folder string) {
	t.Helper()
	testneed.Program(t, "ssh-keygen", "openssh-client")
	folder = filepath.Join(repo, "docker")
	must.Do(os.MkdirAll(folder, 0o700))
	for _, name := range []string{"run", "compose.yaml"} {
		text, err := os.ReadFile(name)
		must.Do(err)
		must.Do(os.WriteFile(filepath.Join(folder, name), text, 0o600))
	}
	must.Do(os.RemoveAll(filepath.Join(repo, "jepsen-tests")))
	must.Do(os.Symlink(testneed.Repo("jepsen-tests"), filepath.Join(repo, "jepsen-tests")))
	bin := t.TempDir()
	must.Do(os.WriteFile(filepath.Join(bin, "docker"), []byte(fakeDocker), 0o700))

	run := exec.Command("bash", filepath.Join(folder, "run"), "etcd", "--time-limit", "5")
	run.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
	if output, _ := run.CombinedOutput(); run.ProcessState.ExitCode() != 1 {
		t.Fatalf("the suite's status was lost: %v\n%s", run.ProcessState, output)
	}
	return folder
}

func token(t *testing.T, folder string) string {
	t.Helper()
	file := filepath.Join(folder, ".env")
	info, err := os.Stat(file)
	must.Do(err)
	text, err := os.ReadFile(file)
	must.Do(err)
	found := regexp.MustCompile(`QNEMESIS_TOKEN=([0-9a-f]{48})\n`).FindSubmatch(text)
	if found == nil || info.Mode().Perm() != 0o600 {
		t.Fatalf(".env has the mode %v, and holds:\n%s", info.Mode(), text)
	}
	return string(found[1])
}

func TestRunKeepsItsSecretsAndRemovesItsNodes(t *testing.T) {
	repo := t.TempDir()
	folder := runSuite(t, repo)
	calls, err := os.ReadFile(filepath.Join(folder, "calls"))
	must.Do(err)
	if !strings.HasSuffix(string(calls), "control etcd --time-limit 5\ncompose rm --stop --force n1 n2 n3 n4 n5\n") {
		t.Errorf("the calls were:\n%s", calls)
	}
	first := token(t, folder)
	if token(t, runSuite(t, repo)) != first || token(t, runSuite(t, t.TempDir())) == first {
		t.Error("each copy should make a token once, and a different one")
	}
}

func TestNodesHaveWhatTheSuitesNeed(t *testing.T) {
	dockerfile, err := os.ReadFile("Dockerfile")
	must.Do(err)
	_, node, _ := strings.Cut(string(dockerfile), " AS node\n")
	node, _, _ = strings.Cut(node, "\nFROM ")
	files, err := filepath.Glob(testneed.Repo("jepsen-tests", "*", "needs"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no needs files: %v", err)
	}
	for _, file := range files {
		needs, err := os.ReadFile(file)
		must.Do(err)
		for line := range strings.Lines(string(needs)) {
			if debianPackage := strings.Fields(line)[1]; !slices.Contains(strings.Fields(node), debianPackage) {
				t.Errorf("%s names %s, which the node image lacks", file, debianPackage)
			}
		}
	}
}

func TestTheWorkersJarsServeEverySuite(t *testing.T) {
	fetched := string(must.Get(os.ReadFile(testneed.Repo("jepsen-tests", "etcd", "project.clj"))))
	for _, file := range must.Get(filepath.Glob(testneed.Repo("jepsen-tests", "*", "project.clj"))) {
		dependencies := regexp.MustCompile(`\[[\w./-]+ "\d[^"]*"`).FindAllString(string(must.Get(os.ReadFile(file))), -1)
		if len(dependencies) == 0 {
			t.Errorf("found no dependencies in %s", file)
		}
		for _, dependency := range dependencies {
			if !strings.Contains(fetched, dependency) {
				t.Errorf("%s needs %s], but the worker image has only the etcd suite's jars", file, dependency)
			}
		}
	}
}

func TestCopyJarsKeepsJarsOfTheSameName(t *testing.T) {
	folder := t.TempDir()
	for _, group := range []string{"one", "two"} {
		must.Do(os.Mkdir(filepath.Join(folder, group), 0o700))
		must.Do(os.WriteFile(filepath.Join(folder, group, "core.jar"), []byte(group), 0o600))
	}
	must.Do(os.WriteFile(filepath.Join(folder, "lein"), []byte("#!/bin/sh\necho src:one/core.jar:two/core.jar\n"), 0o700))
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	copyJars := exec.Command(testneed.Repo("docker", "copy-jars"), "jars")
	copyJars.Dir = folder
	if output, err := copyJars.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	var copied []string
	for _, jar := range must.Get(filepath.Glob(filepath.Join(folder, "jars", "*.jar"))) {
		copied = append(copied, string(must.Get(os.ReadFile(jar))))
	}
	if !slices.Equal(copied, []string{"one", "two"}) {
		t.Errorf("copied %q", copied)
	}
}

func TestComposeFile(t *testing.T) {
	compose := testneed.Program(t, "docker-compose", "docker-compose")
	t.Setenv("QNEMESIS_TOKEN", "")
	must.Do(os.Unsetenv("QNEMESIS_TOKEN"))
	config := exec.Command(compose, "--profile", "suite", "config")
	config.Dir = runSuite(t, t.TempDir())
	output, err := config.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for pattern, want := range map[string]int{
		"QNEMESIS_TOKEN: '?" + token(t, config.Dir): 2,
		`cap_drop:\s+- (SYS_TIME|ALL)`:              7,
		`cap_add:\s+- NET_ADMIN\s+\w`:               5,
		`privileged`:                                0,
	} {
		if got := len(regexp.MustCompile(pattern).FindAll(output, -1)); got != want {
			t.Errorf("%s occurs %d times, not %d:\n%s", pattern, got, want, output)
		}
	}
}
