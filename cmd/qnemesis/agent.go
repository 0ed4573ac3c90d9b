package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"qnemesis/internal/agent"
	"qnemesis/internal/agent/probes"
	"qnemesis/internal/api"
)

// agentLaunch is the agent's config, and the flags that say how to start it.
type agentLaunch struct {
	agent.Config
	configFile, tokenFile, pidFile string
	crashPatterns                  []string
	detach, relaunched             bool
}

func agentCommand() *cobra.Command {
	var launch agentLaunch
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Observe this node's logs, packets, files and functions for a run",
		Long: `Observe this node, and send its events and crashes to a run on the server.

Once it is observing, the agent prints one line of JSON that names its sources,
the database if it found one, and its problems. SIGTERM makes it send what is left
and exit; it also exits when the run is over.
The token comes from --token-file, the config or ` + api.TokenVariable + `.`,
		Example: `  qnemesis agent --server control:5000 --run "$RUN" --node n1 --nodes n1,n2,n3 --packets \
    --log /var/log/etcd.log --process etcd --binary /usr/bin/etcd --function 'raft.(*raft).become*'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return launch.start(cmd) },
	}
	launch.addFlags(cmd)
	cmd.AddCommand(agentFunctionsCommand(), agentStopCommand(), &cobra.Command{
		Use: "watchdog", Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return agent.Watchdog() },
	})
	return cmd
}

func (l *agentLaunch) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&l.Server, "server", "", "the server's URL, or host:port")
	flags.StringVar(&l.Run, "run", "", "the run's id")
	flags.StringVar(&l.Node, "node", "", "this node's name in the test")
	flags.StringSliceVar(&l.Nodes, "nodes", nil, "all the test's nodes, each as NAME or NAME=ADDRESS")
	flags.StringArrayVar(&l.Logs, "log", nil, "a log file to follow, or a glob (repeatable)")
	flags.BoolVar(&l.Packets, "packets", false, "capture the packets between the nodes")
	l.Files = flags.Bool("files", true, "report the database's file operations")
	flags.StringArrayVar(&l.Binaries, "binary", nil, "an executable or shared library to probe, in place of the database's own (repeatable)")
	flags.StringArrayVar(&l.Functions, "function", nil, "functions to probe: a name in which * is anything, a /regexp/, none, or by default auto (repeatable)")
	addAnnotationFlags(cmd, &l.Config)
	flags.IntVar(&l.MaxRate, "max-rate", probes.DefaultMaxRate, "calls a second above which a probe is turned off")
	flags.StringVar(&l.Socket, "socket", "", "take the system's own events on this Unix socket, or loopback address and port")
	flags.StringVar(&l.Process, "process", "", "the name or path of the program whose deaths to report")
	l.FindProcess = flags.Bool("find-process", true, "with no --process, find the server that writes the logs or talks to the other nodes")
	flags.StringArrayVar(&l.crashPatterns, "crash-pattern", nil, "KIND=REGEXP: also report log lines that match (repeatable)")
	flags.StringArrayVar(&l.Silence, "silence", nil, "don't report a crash that has a line matching this regexp (repeatable)")
	flags.StringVar(&l.configFile, "config", "", "an EDN or JSON file of settings, or - for standard input")
	flags.StringVar(&l.tokenFile, "token-file", "", "a file that holds the server's token")
	flags.StringVar(&l.pidFile, "pid-file", "", "a file by which the stop command finds this agent")
	flags.BoolVar(&l.detach, "detach", false, "return once the agent is ready, and leave it running; it logs to PID-FILE.log")
	flags.BoolVar(&l.relaunched, "relaunched", false, "")
	_ = flags.MarkHidden("relaunched")
}

func addAnnotationFlags(cmd *cobra.Command, config *agent.Config) {
	cmd.Flags().BoolVar(&config.Annotations, "annotations", false, "use the INSTRUMENT_FUNC and INSTRUMENT_BB comments in the sources")
	cmd.Flags().StringVar(&config.Sources, "sources", "", "where the sources are, if not where they were compiled")
}

func (l *agentLaunch) start(cmd *cobra.Command) error {
	if l.relaunched {
		settings, err := agent.Handover()
		if err != nil {
			return err
		}
		return runAgent(cmd, settings)
	}
	if err := l.complete(cmd.InOrStdin()); err != nil {
		return err
	}
	// The test kills by matching command lines, and this one may name the database.
	args := []string{"qnemesis", "agent", "--relaunched"}
	settings := agent.Launch{Config: l.Config, PIDFile: l.pidFile}
	if l.detach {
		return settings.Detach(args, cmd.OutOrStdout())
	}
	return settings.Replace(args)
}

// complete fills in the config from the files and the environment, and checks it.
func (l *agentLaunch) complete(stdin io.Reader) error {
	if l.detach && l.pidFile == "" {
		return errors.New("--detach needs --pid-file, so that the agent can be stopped")
	}
	l.CrashPatterns = map[string]string{}
	for _, pattern := range l.crashPatterns {
		kind, expression, ok := strings.Cut(pattern, "=")
		if _, repeated := l.CrashPatterns[kind]; !ok || repeated {
			return fmt.Errorf("--crash-pattern %q must be KIND=REGEXP, with a kind of its own", pattern)
		}
		l.CrashPatterns[kind] = expression
	}
	if err := l.readConfig(stdin); err != nil {
		return fmt.Errorf("--config %s: %w", l.configFile, err)
	}
	if l.tokenFile != "" || l.Token == "" {
		token, err := readToken(l.tokenFile)
		if err != nil {
			return err
		}
		l.Token = token
	}
	return l.Check()
}

func (l *agentLaunch) readConfig(stdin io.Reader) (err error) {
	var text []byte
	switch l.configFile {
	case "":
		return nil
	case "-":
		text, err = io.ReadAll(stdin)
	default:
		text, err = os.ReadFile(l.configFile)
	}
	if err != nil {
		return err
	}
	return l.Read(text)
}

func runAgent(cmd *cobra.Command, launch agent.Launch) error {
	if launch.PIDFile != "" {
		release, err := agent.ClaimPIDFile(launch.PIDFile)
		if err != nil {
			return err
		}
		defer release()
	}
	agent.ShrinkFootprint()
	return agent.Run(cmd.Context(), launch.Config, agent.Options{
		Log:      logrus.StandardLogger(),
		Watchdog: []string{"qnemesis", "agent", "watchdog"},
		Ready:    func(ready agent.Readiness) { _ = json.NewEncoder(cmd.OutOrStdout()).Encode(ready) },
	})
}

func agentStopCommand() *cobra.Command {
	var pidFile string
	cmd := &cobra.Command{
		Use:     "stop --pid-file FILE",
		Short:   "Stop an agent, if it is running, and wait until it has sent its last events",
		Example: "  qnemesis agent stop --pid-file /run/qnemesis-agent.pid",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return agent.Stop(cmd.Context(), pidFile) },
	}
	cmd.Flags().StringVar(&pidFile, "pid-file", "", "the agent's --pid-file")
	_ = cmd.MarkFlagRequired("pid-file")
	return cmd
}
