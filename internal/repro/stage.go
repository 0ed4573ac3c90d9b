package repro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/finding"
	"qnemesis/internal/protocol"
	"qnemesis/internal/recipe"
	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/store"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/replay"
	"qnemesis/internal/target/builtin"
	"qnemesis/nemesis"
)

// SecondsMark in a command stands for the schedule's length.
const SecondsMark = recipe.SecondsMark

const (
	// A command also sets its database up, which may mean building it, and checks the history.
	usualOverhead, longestOverhead = 2 * time.Minute, 20 * time.Minute
)

// Stage plays schedules as stored runs. With a Command, it can play several at once.
type Stage struct {
	// Data is the folder that has the findings, and gets the runs.
	Data string
	// Command is a Jepsen test, or empty for each schedule's built-in target.
	Command []string
	// Folder is where it runs, if not in ours.
	Folder string
	// Timeout ends a run of the command that takes longer. The default allows for the schedule.
	Timeout time.Duration
	// Serve starts the command's server, on a data folder and with a strategy for every run.
	Serve func(data string, replay strategy.Strategy) (Server, error)
	// Log is told where the runs go, if not into Data, and of a command that is overdue.
	Log io.Writer
	// Progress, if it is set, is told how far a run on a built-in target has come.
	Progress builtin.Progress

	players *replay.Strategy
	// server is for the command, and runsIn is the data folder of its runs.
	server *Server
	runsIn string

	mu sync.Mutex
	// plays are those under way, by their campaigns.
	plays map[string]*play
}

type play struct {
	schedule Schedule
	// worker differs among the plays under way.
	worker int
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.players != nil && (s.server != nil || len(s.Command) == 0) {
		return nil
	}
	s.players, s.runsIn, s.plays = replay.New(s.scriptFor), s.Data, map[string]*play{}
	if len(s.Command) == 0 {
		return nil
	}
	if info, err := os.Stat(cmp.Or(s.Folder, ".")); err != nil || !info.IsDir() {
		return fmt.Errorf("the command is to run in %s, which is not a folder", s.Folder)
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
	p := s.plays[test.Name]
	if p == nil {
		return script, fmt.Errorf("no schedule is waiting for the campaign %q", test.Name)
	}
	p.test = test
	script, p.refusal = p.schedule.Script(test)
	return script, p.refusal
}

func (s *Stage) enrol(campaign string, script Schedule) *play {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &play{schedule: script}
	for slices.ContainsFunc(slices.Collect(maps.Values(s.plays)), func(other *play) bool { return other.worker == p.worker }) {
		p.worker++
	}
	s.plays[campaign] = p
	return p
}

// Play returns the run, or of a command's several runs, the one that matters most.
// Its strikes seldom wait long, so a command is given time for their longest waits only if it has run out without.
func (s *Stage) Play(ctx context.Context, script Schedule) (Performance, error) {
	if err := s.open(); err != nil {
		return Performance{}, err
	}
	longest := script.LongestWait()
	result, err := s.playWithin(ctx, script, script.Until+min(longest, schedule.UsualWait))
	if err == nil && result.cutShort && longest > schedule.UsualWait && slices.ContainsFunc(s.Command, hasSecondsMark) {
		return s.playWithin(ctx, script, script.Until+longest)
	}
	return result, err
}

func hasSecondsMark(arg string) bool { return strings.Contains(arg, SecondsMark) }

func (s *Stage) playWithin(ctx context.Context, script Schedule, limit time.Duration) (result Performance, err error) {
	campaign := "replay " + store.NewRunID()
	p := s.enrol(campaign, script)
	var runs []nemesis.Document
	if len(s.Command) == 0 {
		runs, err = s.performBuiltIn(ctx, script, campaign)
	} else {
		runs, err = s.performCommand(ctx, wrapped.Settings{Campaign: campaign, Strategy: protocol.Replay, Seed: script.Seed, Worker: p.worker}, limit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.plays, campaign); p.refusal != nil {
		return result, fmt.Errorf("the schedule doesn't suit the test: %w", p.refusal)
	} else if err != nil {
		return result, err
	}
	for i, run := range runs {
		if err := script.Save(filepath.Join(store.RunFolder(s.runsIn, run.Run), schedule.PlayedFile)); err != nil {
			return result, err
		}
		next := performanceOf(script, s.players.Player(run.Run), run)
		next.test, next.outcome.Unarmed = p.test, !p.test.Triggers
		if i == 0 || next.gravity() > result.gravity() {
			result = next
		}
	}
	return result, nil
}

func performanceOf(script Schedule, player *replay.Player, run nemesis.Document) Performance {
	p := Performance{Document: run, outcome: outcomeOf(script, player, run), Departures: append([]string{}, player.Departures()...)}
	if p.Reproduced = p.outcome.Failed; player.Missed() > 0 && len(run.Findings) == 0 {
		p.Departures = append(p.Departures, fmt.Sprintf("%s of the schedule never ran: skipped, or past the test's time limit", schedule.CountFaults(player.Missed())))
		// It says nothing of the faults that it never saw.
		p.Verdict, p.cutShort = finding.Inconclusive, !player.Ended()
	}
	return p
}

func (s *Stage) performCommand(ctx context.Context, settings wrapped.Settings, limit time.Duration) ([]nemesis.Document, error) {
	command := wrapped.Command{
		Args: recipe.WithSeconds(s.Command, limit), Server: s.server.Server, Folder: s.Folder, LogDir: filepath.Join(s.runsIn, "logs"),
		Timeout: cmp.Or(s.Timeout, limit+longestOverhead), Expected: limit + usualOverhead, Overdue: s.Log,
	}
	return command.Run(ctx, settings)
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
