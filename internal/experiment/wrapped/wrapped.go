// Package wrapped runs a Jepsen command that uses the adapter against a server.
//
// It returns only runs that a checker judged. A command that never reaches the
// server, ignores its settings, hangs or dies without a verdict is an error.
package wrapped

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"qnemesis/internal/protocol"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

const (
	// stopGrace is how long a command gets to heal its cluster once it is told to end.
	stopGrace = 30 * time.Second
	tailLines = 15
	// crashWarning is the adapter's, on a run that it closes because the checker never ran.
	crashWarning = "the test crashed before its checker ran"
	// exitUnknown is Jepsen's highest exit status that stands for a verdict.
	exitUnknown = 2
)

// Command is a test's command line, and the server that it is to use.
type Command struct {
	Args []string
	// URL is the server's, and Store is its data.
	URL   string
	Store *store.Store
	// LogDir receives a file with the output of each execution.
	LogDir string
	// Timeout ends an execution that takes longer. With 0 there is no limit.
	Timeout time.Duration
}

// Settings are what the adapter is told, through the environment.
type Settings struct {
	// Campaign must not be in use by any other command at the time.
	Campaign string
	Strategy nemesis.Strategy
	Seed     int64
	// FaultRate is left unset when it is 0.
	FaultRate float64
}

func (s Settings) environment(url string) []string {
	rate := ""
	if s.FaultRate > 0 {
		rate = fmt.Sprint(s.FaultRate)
	}
	// A replay's server takes over runs that ask for jepsen, which is a name that every client knows.
	if s.Strategy == protocol.Replay {
		s.Strategy = nemesis.Jepsen
	}
	env := append(os.Environ(), "QNEMESIS_URL="+url, "QNEMESIS_CAMPAIGN="+s.Campaign,
		"QNEMESIS_STRATEGY="+string(s.Strategy), fmt.Sprint("QNEMESIS_SEED=", s.Seed), "QNEMESIS_FAULT_RATE="+rate, "QNEMESIS_SCHEDULE=")
	// Otherwise jepsen-tests/run would build its own, perhaps from other code, every time.
	if self, err := os.Executable(); err == nil && os.Getenv("QNEMESIS_BIN") == "" {
		env = append(env, "QNEMESIS_BIN="+self)
	}
	return env
}

// Run executes the command once, and returns the documents of the one or more runs that it made.
func (c Command) Run(ctx context.Context, settings Settings) ([]nemesis.Document, error) {
	earlier, err := c.runsOf(settings.Campaign)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.LogDir, 0o750); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(c.LogDir, store.NewRunID()+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	var docs []nemesis.Document
	exit, err := c.execute(ctx, settings, log)
	if err == nil {
		docs, err = c.judgedRuns(settings, len(earlier), exit)
	}
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w%s", err, tail(log.Name()))
	}
	return docs, err
}

// execute doesn't take an exit status for an error: Jepsen's is 1 when it finds something.
func (c Command) execute(ctx context.Context, settings Settings, log *os.File) (*os.ProcessState, error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("the command was ended for taking over %v", c.Timeout))
		defer cancel()
	}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = settings.environment(c.URL), log, log
	// In a session of its own, a launcher such as lein can be ended together with its JVM.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case cmd.ProcessState == nil:
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	return cmd.ProcessState, nil
}

func (c Command) runsOf(campaign string) ([]store.Run, error) {
	runs, err := c.Store.Runs()
	return slices.DeleteFunc(runs, func(run store.Run) bool { return run.Campaign.Name != campaign }), err
}

func (c Command) judgedRuns(settings Settings, earlier int, exit *os.ProcessState) ([]nemesis.Document, error) {
	runs, err := c.runsOf(settings.Campaign)
	if err != nil {
		return nil, err
	}
	if len(runs) <= earlier {
		return nil, fmt.Errorf("the command ended (%v) without starting a run on the server: "+
			"its test must use the adapter, and see QNEMESIS_URL and QNEMESIS_CAMPAIGN", exit)
	}
	var docs []nemesis.Document
	for _, run := range runs[earlier:] {
		doc, err := c.Store.Document(run.ID)
		switch {
		case err != nil:
			return nil, err
		case doc.Strategy != settings.Strategy:
			return nil, fmt.Errorf("run %s used the strategy %s, though QNEMESIS_STRATEGY was %s", run.ID, doc.Strategy, settings.Strategy)
		case !judged(doc, exit):
			return nil, fmt.Errorf("the command ended (%v) without a verdict on run %s", exit, run.ID)
		}
		docs = append(docs, doc)
	}
	return docs, nil
}

// judged tells a checker that answered :unknown from a test that never got as far as its checker.
func judged(doc nemesis.Document, exit *os.ProcessState) bool {
	died := !exit.Exited() || exit.ExitCode() > exitUnknown || slices.Contains(doc.Warnings, crashWarning)
	return doc.Finished && (doc.Valid.Name() != "unknown" || !died)
}

func tail(log string) string {
	text, err := os.ReadFile(log)
	output := strings.TrimSpace(string(text))
	if err != nil || output == "" {
		return ""
	}
	lines := strings.Split(output, "\n")
	return fmt.Sprintf("\nIts output is in %s, and ends:\n  %s", log, strings.Join(lines[max(0, len(lines)-tailLines):], "\n  "))
}
