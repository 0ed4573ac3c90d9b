package bench

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"qnemesis/internal/finding"
	"qnemesis/internal/repro"
	"qnemesis/internal/store"
)

// Replays is a batch of plays of the bugs' kept schedules. One that was interrupted resumes; one that ended starts anew.
type Replays struct {
	Suites Suites
	Bugs   []Bug
	// Fixed plays them on the fixed systems, and not the affected.
	Fixed           bool
	Times, Parallel int
	// Stage is copied for each play, with its Command, and a data folder of its own under Data.
	Stage func() *repro.Stage
	Data  string
	// Played hears of each play, one at a time.
	Played func(Play)
}

// Play is one replay.
type Play struct {
	Bug    string `json:"bug"`
	Number int    `json:"number"`
	Showed bool   `json:"showed"`
	// Unjudged says why the play proves nothing, if the bug didn't show and it doesn't.
	Unjudged string `json:"unjudged,omitempty"`
	// Others has the signatures of findings that are not the bug.
	Others []string `json:"others,omitempty"`
	// Departures say where the run differed from the schedule.
	Departures []string `json:"departures,omitempty"`
	// Data is the server's folder, and Store is Jepsen's.
	Data  string `json:"data"`
	Store string `json:"store,omitempty"`
}

// planned is a bug's schedule, and the command that it is played to.
type planned struct {
	bug      Bug
	schedule repro.Schedule
	command  []string
}

func (r Replays) plan() (plans []planned, folder string, err error) {
	if r.Times < 1 || r.Parallel < 1 {
		return nil, "", errors.New("--times and --parallel must be at least 1")
	}
	identity := sha256.New()
	for _, bug := range r.Bugs {
		p := planned{bug: bug}
		if p.schedule, err = r.Suites.Schedule(bug); err != nil {
			return nil, "", err
		}
		if p.command, err = r.Suites.command(bug, r.Fixed, append(probesFor(p.schedule), "--time-limit", repro.SecondsMark)...); err != nil {
			return nil, "", err
		}
		fmt.Fprintf(identity, "%s %q %s %s %d\n", bug.ID, p.command, bug.Signature, p.schedule, r.Times)
		plans = append(plans, p)
	}
	return plans, filepath.Join(r.Data, "bench", fmt.Sprintf("unfinished-%.8x", identity.Sum(nil))), nil
}

// Run returns the plays, bug by bug.
func (r Replays) Run(ctx context.Context) ([]Play, error) {
	plans, unfinished, err := r.plan()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(unfinished, 0o750); err != nil {
		return nil, err
	}
	plays := make([]Play, len(plans)*r.Times)
	var telling sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Parallel)
	// The bugs take turns, so that a change in the machine's load doesn't fall on one.
	for round := range r.Times {
		for i, p := range plans {
			group.Go(func() error {
				play, err := r.resume(ctx, p, round+1, unfinished)
				if plays[i*r.Times+round] = play; err == nil {
					telling.Lock()
					defer telling.Unlock()
					r.Played(play)
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return plays, os.RemoveAll(unfinished)
}

// resume returns the play that an interrupted batch saved, or else makes and saves it.
func (r Replays) resume(ctx context.Context, p planned, number int, unfinished string) (play Play, err error) {
	file := filepath.Join(unfinished, fmt.Sprintf("%s-%d.json", p.bug.ID, number))
	if text, err := os.ReadFile(file); err == nil && json.Unmarshal(text, &play) == nil {
		return play, nil
	}
	if ctx.Err() == nil {
		play = r.play(ctx, p, number)
	}
	if ctx.Err() != nil {
		return play, errors.New("interrupted; the same command resumes")
	}
	text, err := json.Marshal(play)
	if err != nil {
		return play, err
	}
	return play, os.WriteFile(file, text, 0o600)
}

func (r Replays) play(ctx context.Context, p planned, number int) Play {
	stage := r.Stage()
	stage.Command, stage.Data = p.command, filepath.Join(r.Data, "bench", p.bug.ID+"-"+store.NewRunID())
	defer stage.Close()
	run, err := stage.Play(ctx, p.schedule)
	play := Play{Bug: p.bug.ID, Number: number, Departures: run.Departures, Data: stage.Data, Store: run.Store}
	for _, found := range run.Findings {
		if p.bug.Signature.MatchString(found.Signature) {
			play.Showed = true
		} else {
			play.Others = append(play.Others, found.Signature)
		}
	}
	if err != nil {
		play.Unjudged = err.Error()
	} else if !play.Showed && run.Verdict == finding.Inconclusive {
		play.Unjudged = strings.Join(slices.Concat([]string{"inconclusive"}, run.Warnings), "; ")
	}
	return play
}
