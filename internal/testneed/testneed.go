// Package testneed skips a test, saying why, when the machine lacks what it needs.
package testneed

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// Missing skips the test for want of something that CI installs. In CI it
// fails instead, so that a broken install can't pass for a green run.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("QNEMESIS_NO_SKIP") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Root needs root on Linux.
func Root(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		Missing(t, "needs root on Linux")
	}
}

// noteSources lists the repository's folders. go test doesn't see what another
// program reads, so it would otherwise reuse a pass after the Clojure or a script had changed.
var noteSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir(Repo(), func(path string, _ fs.DirEntry, _ error) error {
		if slices.Contains([]string{Repo(".git"), Repo("store"), Repo("qnemesis-data")}, path) {
			return fs.SkipDir
		}
		return nil
	})
})

// Program needs a program on PATH, and returns its path.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	noteSources()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "needs %s (apt-get install %s)", name, debianPackage)
	}
	return path
}

// Jepsen needs real Jepsen, and returns its classpath.
func Jepsen(t testing.TB) string {
	t.Helper()
	noteSources()
	classpath := os.Getenv("JEPSEN_CLASSPATH")
	if classpath == "" {
		t.Skip("needs Jepsen: set JEPSEN_CLASSPATH")
	}
	return classpath
}

// Java needs a JVM, and prefers JAVA_HOME's: Jepsen needs a newer one than many machines default to.
func Java(t testing.TB) string {
	t.Helper()
	if home := os.Getenv("JAVA_HOME"); home != "" {
		return filepath.Join(home, "bin", "java")
	}
	return Program(t, "java", "default-jre-headless")
}

// Repo returns a path below the repository's root.
func Repo(elements ...string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(thisFile), "..", ".."}, elements...)...)
}

// SharedData needs test data that is kept beside the repository because its
// licences keep it out, and returns its path.
func SharedData(t testing.TB, name string) string {
	t.Helper()
	path := Repo("..", "shared", "data", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs %s, which is kept outside the repository", name)
	}
	return path
}

// Qnemesis needs Go, builds the real program, and returns its path.
func Qnemesis(t testing.TB) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "qnemesis")
	build := exec.CommandContext(t.Context(), Program(t, "go", "golang"), "build", "-o", program, Repo("cmd", "qnemesis"))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}
