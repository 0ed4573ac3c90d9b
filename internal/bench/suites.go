package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/experiment"
	"qnemesis/internal/repro"
	"qnemesis/internal/repro/schedule"
)

// Suites are the Jepsen tests that the bugs show in.
type Suites struct {
	// Folder is jepsen-tests.
	Folder string
	// Binaries has the user's own builds, each as SUITE/COMMIT.
	Binaries string
}

// Script is the program that runs a suite.
func (s Suites) Script() string { return filepath.Join(s.Folder, "run") }

// Schedule reads the one that is kept for a bug.
func (s Suites) Schedule(bug Bug) (repro.Schedule, error) {
	return schedule.Load(filepath.Join(s.Folder, bug.Suite, "bugs", bug.ID+".edn"))
}

// command tests a bug's affected or fixed system, with all of the suite's faults.
func (s Suites) command(bug Bug, fixed bool, more ...string) ([]string, error) {
	release, flags := bug.Affected, bug.Flags
	switch {
	case !fixed:
	case !bug.hasControl():
		return nil, fmt.Errorf("%s has no fixed release, and no control", bug.ID)
	case bug.Fixed == noFix:
		flags = bug.Control
	default:
		release = bug.Fixed
	}
	args := []string{s.Script(), bug.Suite}
	if commit, fromSource := strings.CutPrefix(release, commitPrefix); fromSource {
		binary := filepath.Join(s.Binaries, bug.Suite, commit)
		if _, err := os.Stat(binary); err != nil || s.Binaries == "" {
			return nil, fmt.Errorf("%s needs your own build of %s at commit %s: save it as DIR/%[2]s/%[3]s, and give --binaries DIR", bug.ID, bug.Suite, commit)
		}
		args = append(args, "--binary", binary)
	} else if release != debian {
		args = append(args, "--version", release)
	}
	return slices.Concat(args, flags, []string{"--faults", "all"}, more), nil
}

// probesFor are the flags that let an agent see the events that a schedule waits for.
func probesFor(schedule repro.Schedule) (flags []string) {
	for _, op := range schedule.Ops {
		if op.On == nil {
			continue
		}
		if len(flags) == 0 {
			flags = []string{"--agent"}
		}
		if function, probed := strings.CutPrefix(op.On.Kind, "fn:"); probed && !slices.Contains(flags, function) {
			flags = append(flags, "--function", function)
		}
	}
	return flags
}

// AgentFlags run an agent on each node, with no chosen probes.
func AgentFlags() []string { return []string{"--function", "auto"} }

// testsInOneJVM is more than any trial needs: a trial ends its command, and a new JVM costs more than a run.
const testsInOneJVM = "1000"

// Compared returns the bugs as a comparison takes them, with no agents.
func (s Suites) Compared(bugs []Bug, runLength time.Duration) (listed []experiment.Bug, known map[string]experiment.KnownBug, err error) {
	if runLength < time.Second || runLength%time.Second != 0 {
		return nil, nil, fmt.Errorf("a run lasts a whole number of seconds, not %v", runLength)
	}
	if i := slices.IndexFunc(bugs, func(b Bug) bool { return b.Ours != bugs[0].Ours }); i >= 0 {
		return nil, nil, fmt.Errorf("compare %s apart from %s: a bug that a strategy of ours found would flatter it in a mean with published bugs", bugs[i].ID, bugs[0].ID)
	}
	flags := []string{"--time-limit", fmt.Sprint(int64(runLength / time.Second)), "--test-count", testsInOneJVM}
	known = map[string]experiment.KnownBug{}
	for _, bug := range bugs {
		commands := experiment.KnownBug{Signature: bug.Signature}
		if commands.Affected, err = s.command(bug, false, flags...); err != nil {
			return nil, nil, err
		}
		if commands.Fixed, err = s.command(bug, bug.hasControl(), flags...); err != nil {
			return nil, nil, err
		}
		entry := bug.inComparison()
		entry.System = fmt.Sprintf("%q, against %q, for %s", commands.Affected[1:], commands.Fixed[1:], bug.Signature)
		listed, known[bug.ID] = append(listed, entry), commands
	}
	return listed, known, nil
}
