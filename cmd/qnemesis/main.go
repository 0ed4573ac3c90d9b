// Command qnemesis is an adaptive nemesis for Jepsen.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"qnemesis/internal/terminal"
)

// exitStatus ends the program with a status and no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

const (
	exitFinding  exitStatus = 1
	exitBadInput exitStatus = 2
)

// version is the one that Go stamped from the checkout: its tag or commit, and whether it had changes.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "qnemesis",
		Short: "An adaptive nemesis for Jepsen",
		Example: `  qnemesis demo     # find a bug in a simulated cluster
  qnemesis serve    # choose the faults of a Jepsen test`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		adapterCommand(),
		agentCommand(),
		analyzeCommand(),
		benchCommand(),
		compareCommand(),
		demoCommand(),
		huntCommand(),
		labCommand(),
		manifestsCommand(),
		pruneCommand(),
		runCommand(),
		replayCommand(),
		reportCommand(),
		serveCommand(),
		shrinkCommand(),
	)
	for _, cmd := range withSubcommands(root) {
		explainMisuse(cmd)
		completeFlags(cmd)
	}
	return root
}

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Catching a signal would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// Any message may quote a history or a node's log.
	root, stderr := rootCommand(), terminal.Escaping(os.Stderr)
	root.SetOut(terminal.Escaping(os.Stdout))
	root.SetErr(stderr)
	log.SetOutput(stderr)
	logrus.SetOutput(stderr)
	err := root.ExecuteContext(ctx)
	stop()
	var status exitStatus
	if err != nil && !errors.As(err, &status) {
		fmt.Fprintln(stderr, "qnemesis:", err)
		status = exitBadInput
	}
	os.Exit(int(status))
}
