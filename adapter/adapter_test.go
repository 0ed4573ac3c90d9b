// These tests run the Clojure adapter's tests against the real server.

package adapter_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

// quickStart trades the JVM's peak speed for less time compiling.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

func sources() string {
	return testneed.Repo("adapter", "src") + string(filepath.ListSeparator) + testneed.Repo("adapter", "test")
}

// against points a command at a test server, whatever the developer's own settings.
func against(t testing.TB, f *front, cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = t.TempDir()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "QNEMESIS_") })
	cmd.Env = append(cmd.Env, "TEST_SERVER="+f.url, "TEST_TOKEN="+token,
		"TEST_NAMING_CASES="+testneed.Repo("internal", "fault", "naming", "testdata", "cases.edn"))
	return cmd
}

func withJepsen(t testing.TB, f *front, jvmFlags []string, args ...string) *exec.Cmd {
	t.Helper()
	classpath := sources() + string(filepath.ListSeparator) + testneed.Jepsen(t)
	java := testneed.Java(t)
	args = slices.Concat(jvmFlags, []string{"-Djava.awt.headless=true", "-cp", classpath, "clojure.main"}, args)
	return against(t, f, exec.CommandContext(t.Context(), java, args...))
}

// pass runs Clojure tests, and fails on reflection in the adapter as well.
func pass(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil || bytes.Contains(output, []byte("Reflection warning, qnemesis")) {
		t.Fatalf("%v\n%s", err, output)
	}
	_, summary, found := bytes.Cut(output, []byte("\nRan "))
	if !found || bytes.HasPrefix(summary, []byte("0 tests")) {
		t.Fatalf("no tests ran:\n%s", output)
	}
	t.Logf("ran %s", summary)
}

func TestWithoutJepsen(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testneed.Program(t, "clojure", "clojure"),
		"-cp", sources(), "-m", "qnemesis.harness",
		"qnemesis.agent-test", "qnemesis.config-test", "qnemesis.wire-test", "qnemesis.shape-test",
		"qnemesis.naming-test", "qnemesis.declared-test", "qnemesis.renewal-test", "qnemesis.ending-test",
		"qnemesis.chooser-test", "qnemesis.backlog-test", "qnemesis.link-test",
		"qnemesis.results-test", "qnemesis.grounds-test", "qnemesis.origin-test", "qnemesis.schedule-test", "qnemesis.player-test")
	against(t, startServer(t, nil), cmd)
	cmd.Env = append(cmd.Env, "JAVA_TOOL_OPTIONS="+strings.Join(quickStart, " "))
	pass(t, cmd)
}

func TestWithJepsen(t *testing.T) {
	var traffic capture
	pass(t, withJepsen(t, startServer(t, traffic.add), quickStart,
		"-m", "qnemesis.harness", "qnemesis.discovery-test", "qnemesis.jepsen-test", "qnemesis.findings-test", "qnemesis.power-test",
		"qnemesis.symlinks-test"))
	if *update {
		traffic.save(t)
	}
}

// cases runs whole Jepsen tests of toy systems, all in one JVM.
func cases(t *testing.T, namespaces ...string) *exec.Cmd {
	t.Helper()
	return withJepsen(t, startServer(t, nil), quickStart, append([]string{"-m", "qnemesis.harness"}, namespaces...)...)
}

// inLab gives a command one real host, as a dummy remote gets no agent.
func inLab(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	testneed.Root(t)
	testneed.Program(t, "sshd", "openssh-server")
	cmd.Path = testneed.Qnemesis(t)
	cmd.Args = slices.Concat([]string{cmd.Path, "lab", "--nodes", "1", "--"}, cmd.Args)
	cmd.Env = append(cmd.Env, "QNEMESIS_BIN="+cmd.Path)
	return cmd
}

func TestFaultsAreTheTestsOwnAndAreHealed(t *testing.T) {
	pass(t, cases(t, "qnemesis.cases.own-faults-test", "qnemesis.cases.time-limit-test"))
}

func TestAgentFollowsEveryLog(t *testing.T) {
	t.Parallel()
	pass(t, inLab(t, cases(t, "qnemesis.cases.logs-test")))
}

func TestPowerLoss(t *testing.T) {
	t.Parallel()
	pass(t, inLab(t, cases(t, "qnemesis.cases.power-test")))
}

func TestLauncher(t *testing.T) {
	t.Parallel()
	pass(t, withJepsen(t, startServer(t, nil), quickStart, "-m", "qnemesis.harness", "qnemesis.launch-test"))
}

// BenchmarkThroughput alternates 10 s runs of stock Jepsen and of Jepsen with
// the adapter, and reports medians. Jepsen logs every op unless told not to, and
// is several times faster when quiet. Run it with -benchtime 1x.
func BenchmarkThroughput(b *testing.B) {
	const pairs = 5
	for _, logging := range []string{"logged", "quiet"} {
		b.Run(logging, func(b *testing.B) {
			cmd := withJepsen(b, startServer(b, nil), nil, "-m", "qnemesis.throughput", logging, fmt.Sprint(pairs))
			var output bytes.Buffer
			cmd.Stderr = &output
			if err := cmd.Run(); err != nil {
				b.Fatalf("%v\n%s", err, &output)
			}
			var stock, adapter, ratio []float64
			for line := range strings.Lines(output.String()) {
				var s, a float64
				if _, err := fmt.Sscanf(line, "throughput %g %g", &s, &a); err == nil {
					b.Logf("stock %.0f ops/s, adapter %.0f ops/s", s, a)
					stock, adapter, ratio = append(stock, s), append(adapter, a), append(ratio, a/s)
				}
			}
			if len(ratio) != pairs {
				b.Fatalf("got %d pairs of runs, want %d:\n%s", len(ratio), pairs, &output)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(stock), "stock-ops/s")
			b.ReportMetric(median(adapter), "adapter-ops/s")
			b.ReportMetric(median(ratio), "adapter/stock")
		})
	}
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
