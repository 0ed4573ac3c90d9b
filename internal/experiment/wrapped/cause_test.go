package wrapped

import (
	"strings"
	"testing"
)

func TestTheCauseIsTheExceptionThatEndedTheTest(t *testing.T) {
	const frames = "\n\tat clojure.lang.RestFn.invoke(RestFn.java:408)\n\t... 3 common frames omitted\n"
	for output, want := range map[string]string{
		"WARN [2026] worker - Process 3 crashed\njava.net.ConnectException: refused" + frames +
			"WARN [2026] main - jepsen.core Test crashed!\nclojure.lang.ExceptionInfo: Command exited with non-zero status 1 on node n1:\n\nSTDERR:\nno space" + frames +
			"INFO [2026] main - done": "clojure.lang.ExceptionInfo: Command exited with non-zero status 1 on node n1: STDERR: no space",
		"ERROR [2026] main - jepsen.cli Oh jeez, I'm sorry, Jepsen broke. Here's why:\njava.util.concurrent.ExecutionException: java.io.IOException: no key" + frames +
			"Caused by: java.io.IOException: no key" + frames: "java.io.IOException: no key",
		`Exception in thread "main" Syntax error compiling.` + frames + "Caused by: java.lang.Error: no var" + frames:              "Syntax error compiling., caused by java.lang.Error: no var",
		"Execution error (FileNotFoundException) at user (REPL:1).\nCould not locate suite\n\nFull report at:\n/tmp/clojure-1.edn": "Could not locate suite",
		"building\njepsen-tests/run: needs Leiningen": "jepsen-tests/run: needs Leiningen",
		"java.lang.OutOfMemoryError: heap" + frames:   "java.lang.OutOfMemoryError: heap",
		"\tat only.a.Frame":                           "",
	} {
		if got := causeIn(strings.TrimRight(output, "\n")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := causeIn("first" + strings.Repeat(" é", 5000) + " last"); len([]rune(got)) > longestLine+3 || !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last") {
		t.Errorf("a long line became %q", got)
	}
}
