package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"qnemesis/internal/experiment/shrink"
	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/schedule"
	"qnemesis/internal/store"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
	"qnemesis/server"
)

// secondsMark in a command stands for the schedule's length.
const secondsMark = "{seconds}"

// stageOptions say where replay and shrink play their schedules.
type stageOptions struct {
	data string
	// command is a Jepsen test, or empty for the schedule's built-in target.
	command []string
	timeout time.Duration
}

func (o *stageOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.data, "data", store.DefaultDir, "the folder that runs are stored in")
	cmd.Flags().DurationVar(&o.timeout, "command-timeout", 0, "end the command if one execution takes longer than this")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash == -1 && len(args) == 1 || dash == 1 && len(args) > 1 {
			o.command = args[1:]
			return nil
		}
		return errors.New("give one finding or file, and any command after --")
	}
}

// stage plays schedules, one at a time, as stored runs.
type stage struct {
	stageOptions
	cmd *cobra.Command
	// server is for a command. A built-in target needs none.
	server *privateServer

	// mu guards what the server's goroutines use.
	mu      sync.Mutex
	current schedule.Schedule
	players []*schedule.Player
	// test is the latest run's, and refusal is why it got no player.
	test    nemesis.Setup
	refusal error
}

// performance is one run of a schedule.
type performance struct {
	nemesis.Document
	// Reproduced says that one of the findings has the schedule's signature.
	Reproduced bool `json:"reproduced"`
	// Departures say where the run differed from the schedule.
	Departures []string `json:"departures"`
	outcome    shrink.Outcome
	test       nemesis.Setup
}

func (p performance) gravity() int {
	if p.Reproduced {
		return 3
	}
	return map[string]int{"inconclusive": 1, "fail": 2}[p.Verdict]
}

func (o stageOptions) open(cmd *cobra.Command) (s *stage, err error) {
	s = &stage{stageOptions: o, cmd: cmd}
	if len(o.command) == 0 {
		return s, nil
	}
	config := server.Config{Data: s.data, Play: func(test nemesis.Setup) (server.Player, error) { return s.newPlayer(test) }}
	// The server that made the finding is usually still running.
	if s.server, err = openServer(config, cmd.ErrOrStderr()); errors.Is(err, store.ErrClaimed) {
		s.data = filepath.Join(o.data, "replays")
		config.Data = s.data
		fmt.Fprintf(cmd.ErrOrStderr(), "A server is using %s, so these runs are stored in %s.\n", o.data, s.data)
		s.server, err = openServer(config, cmd.ErrOrStderr())
	}
	return s, err
}

func (s *stage) close() {
	if s.server != nil {
		s.server.close()
	}
}

func (s *stage) newPlayer(test nemesis.Setup) (*schedule.Player, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	player, err := schedule.NewPlayer(s.current, test)
	if s.test, s.refusal = test, err; err == nil {
		s.players = append(s.players, player)
	}
	return player, err
}

// play returns the run, or of a command's several runs, the one that matters most.
func (s *stage) play(ctx context.Context, script schedule.Schedule) (result performance, err error) {
	s.mu.Lock()
	s.current, s.players, s.refusal = script, nil, nil
	s.mu.Unlock()
	runs, err := s.perform(ctx, script)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.refusal != nil:
		return result, fmt.Errorf("the schedule doesn't suit the test: %w", s.refusal)
	case err != nil:
		return result, err
	case len(runs) != len(s.players):
		return result, errors.New("another test used the replay's server")
	}
	for i, run := range runs {
		if err := script.Save(filepath.Join(runFolder(s.data, run.Run), scheduleFile)); err != nil {
			return result, err
		}
		next := performanceOf(script, s.players[i], run)
		next.test, next.outcome.Unarmed = s.test, !s.test.Triggers
		if i == 0 || next.gravity() > result.gravity() {
			result = next
		}
	}
	return result, nil
}

func performanceOf(script schedule.Schedule, player *schedule.Player, run nemesis.Document) performance {
	p := performance{Document: run, outcome: shrink.OutcomeOf(script, player, run), Departures: append([]string{}, player.Departures()...)}
	if p.Reproduced = p.outcome.Failed; player.Missed() > 0 && len(run.Findings) == 0 {
		p.Departures = append(p.Departures, fmt.Sprintf("%s of the schedule never ran: skipped, or past the test's time limit", countFaults(player.Missed())))
		// It says nothing of the faults that it never saw.
		p.Verdict = "inconclusive"
	}
	return p
}

func (s *stage) perform(ctx context.Context, script schedule.Schedule) ([]nemesis.Document, error) {
	campaign := "replay " + store.NewRunID()
	if len(s.command) > 0 {
		command := wrapped.Command{URL: "http://" + s.server.address, Store: s.server.store, LogDir: filepath.Join(s.data, "logs"), Timeout: s.timeout}
		for _, arg := range s.command {
			command.Args = append(command.Args, strings.ReplaceAll(arg, secondsMark, fmt.Sprint(int64(script.Until/time.Second)+1)))
		}
		return command.Run(ctx, wrapped.Settings{Campaign: campaign, Strategy: nemesis.Jepsen, Seed: script.Seed})
	}
	spec, err := specOf(script)
	if err != nil {
		return nil, err
	}
	builtIn, err := spec.builtIn()
	if err != nil {
		return nil, err
	}
	builtIn.setup.Name, builtIn.setup.Strategy = campaign, nemesis.Jepsen
	player, err := s.newPlayer(builtIn.setup)
	if err != nil {
		return nil, err
	}
	run := builtIn.run
	builtIn.run = func(ctx context.Context, engine target.Chooser, history io.Writer, folder string) (target.Result, error) {
		return run(ctx, schedule.Watched{Player: player, Watcher: engine}, history, folder)
	}
	outcome, err := runOptions{runSpec: spec, data: s.data}.perform(s.cmd, builtIn, nil)
	return []nemesis.Document{outcome.Document}, err
}
