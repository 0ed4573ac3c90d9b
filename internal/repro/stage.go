package repro

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/finding"
	"qnemesis/internal/protocol"
	"qnemesis/internal/store"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/replay"
	"qnemesis/internal/target/builtin"
	"qnemesis/nemesis"
)

// SecondsMark in a command stands for the schedule's length.
const SecondsMark = "{seconds}"

// usualWait is added to that for strikes, which wait for their events.
const usualWait = 10 * time.Second

// Stage plays schedules, one at a time, as stored runs.
type Stage struct {
	// Data is the folder that has the findings, and gets the runs.
	Data string
	// Command is a Jepsen test, or empty for each schedule's built-in target.
	Command []string
	// Timeout ends an execution of the command that takes longer.
	Timeout time.Duration
	// Serve starts the command's server, on a data folder and with a strategy for every run.
	Serve func(data string, replay strategy.Strategy) (Server, error)
	// Log is told where the runs go, if not into Data.
	Log io.Writer
	// Progress, if it is set, is told how far a run on a built-in target has come.
	Progress builtin.Progress

	players *replay.Strategy
	// server is for the command, and runsIn is the data folder of its runs.
	server *Server
	runsIn string

	// mu guards what the server's goroutines use.
	mu      sync.Mutex
	current Schedule
	// test is the latest run's, and refusal is why it got no script.
	test    nemesis.Setup
	refusal error
}

// Server is a running server.
type Server struct {
	*wrapped.Server
	Close func()
}

// Performance is one run of a schedule.
type Performance struct {
	nemesis.Document
	// Reproduced says that one of the findings has the schedule's signature.
	Reproduced bool `json:"reproduced"`
	// Departures say where the run differed from the schedule.
	Departures []string `json:"departures"`
	outcome    Outcome
	test       nemesis.Setup
	// cutShort says that the test ended before the schedule, with no finding.
	cutShort bool
}

func (p Performance) gravity() int {
	if p.Reproduced {
		return 3
	}
	return map[string]int{finding.Inconclusive: 1, finding.Fail: 2}[p.Verdict]
}

// open readies the stage, if this is its first schedule.
func (s *Stage) open() error {
	if s.players != nil {
		return nil
	}
	s.players, s.runsIn = replay.New(s.scriptFor), s.Data
	if len(s.Command) == 0 {
		return nil
	}
	server, err := s.Serve(s.runsIn, s.players)
	// The server that made the finding is usually still running.
	if errors.Is(err, store.ErrClaimed) {
		s.runsIn = filepath.Join(s.Data, "replays")
		fmt.Fprintf(s.Log, "A server is using %s, so these runs are stored in %s.\n", s.Data, s.runsIn)
		server, err = s.Serve(s.runsIn, s.players)
	}
	if err == nil {
		s.server = &server
	}
	return err
}

// Close stops the command's server, if one was started.
func (s *Stage) Close() {
	if s.server != nil {
		s.server.Close()
	}
}

func (s *Stage) scriptFor(test nemesis.Setup) (script replay.Script, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.test = test
	script, s.refusal = s.current.Script(test)
	return script, s.refusal
}

// Play returns the run, or of a command's several runs, the one that matters most.
// Its strikes seldom wait long, so a command is given time for their longest waits only if it has run out without.
func (s *Stage) Play(ctx context.Context, script Schedule) (Performance, error) {
	if err := s.open(); err != nil {
		return Performance{}, err
	}
	longest := script.longestWait()
	result, err := s.playWithin(ctx, script, script.Until+min(longest, usualWait))
	if err == nil && result.cutShort && longest > usualWait && slices.ContainsFunc(s.Command, hasSecondsMark) {
		return s.playWithin(ctx, script, script.Until+longest)
	}
	return result, err
}

func hasSecondsMark(arg string) bool { return strings.Contains(arg, SecondsMark) }

func (s *Stage) playWithin(ctx context.Context, script Schedule, limit time.Duration) (result Performance, err error) {
	s.mu.Lock()
	s.current, s.refusal = script, nil
	s.mu.Unlock()
	var runs []nemesis.Document
	if campaign := "replay " + store.NewRunID(); len(s.Command) == 0 {
		runs, err = s.performBuiltIn(ctx, script, campaign)
	} else {
		runs, err = s.performCommand(ctx, script, campaign, limit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return result, fmt.Errorf("the schedule doesn't suit the test: %w", s.refusal)
	} else if err != nil {
		return result, err
	}
	for i, run := range runs {
		if err := script.Save(filepath.Join(builtin.Folder(s.runsIn, run.Run), scheduleFile)); err != nil {
			return result, err
		}
		next := performanceOf(script, s.players.Player(run.Run), run)
		next.test, next.outcome.Unarmed = s.test, !s.test.Triggers
		if i == 0 || next.gravity() > result.gravity() {
			result = next
		}
	}
	return result, nil
}

func performanceOf(script Schedule, player *replay.Player, run nemesis.Document) Performance {
	p := Performance{Document: run, outcome: outcomeOf(script, player, run), Departures: append([]string{}, player.Departures()...)}
	if p.Reproduced = p.outcome.Failed; player.Missed() > 0 && len(run.Findings) == 0 {
		p.Departures = append(p.Departures, fmt.Sprintf("%s of the schedule never ran: skipped, or past the test's time limit", countFaults(player.Missed())))
		// It says nothing of the faults that it never saw.
		p.Verdict, p.cutShort = finding.Inconclusive, !player.Ended()
	}
	return p
}

func (s *Stage) performCommand(ctx context.Context, script Schedule, campaign string, limit time.Duration) ([]nemesis.Document, error) {
	command := wrapped.Command{Server: s.server.Server, LogDir: filepath.Join(s.runsIn, "logs"), Timeout: s.Timeout}
	for _, arg := range s.Command {
		command.Args = append(command.Args, strings.ReplaceAll(arg, SecondsMark, fmt.Sprint(int64(limit/time.Second)+1)))
	}
	return command.Run(ctx, wrapped.Settings{Campaign: campaign, Strategy: protocol.Replay, Seed: script.Seed})
}

func (s *Stage) performBuiltIn(ctx context.Context, script Schedule, campaign string) ([]nemesis.Document, error) {
	spec, err := specOf(script)
	if err != nil {
		return nil, err
	}
	test, err := spec.Test()
	if err != nil {
		return nil, err
	}
	test.Setup.Name, test.Setup.Strategy, test.Strategy = campaign, protocol.Replay, s.players
	test.Progress = s.Progress
	outcome, err := test.Perform(ctx, s.runsIn, nil)
	return []nemesis.Document{outcome.Document}, err
}
