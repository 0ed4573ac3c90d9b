package agent

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/agent/probes"
	"qnemesis/internal/api"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

// script arms a trigger in the engine's place, and keeps listing it after it
// has fired. With no strike, a firing gets no answer. It returns once the agent has armed it.
func (s *stage) script(trigger nemesis.Trigger, strike *nemesis.Strike) <-chan nemesis.Firing {
	firings, armed := make(chan nemesis.Firing, 16), make(chan struct{}, 1)
	s.intercept("triggers", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("after") == "1000" {
			select {
			case armed <- struct{}{}:
			case <-time.After(batchInterval):
			}
		}
		_, _ = w.Write(must.Get(edn.EDN.Marshal(api.Armed{Version: 1000, Triggers: []nemesis.Trigger{trigger}})))
	})
	s.intercept("fired", func(w http.ResponseWriter, r *http.Request) {
		firing, _ := body[nemesis.Firing](r)
		firings <- firing
		if strike == nil {
			<-r.Context().Done()
			return
		}
		_, _ = w.Write(must.Get(edn.EDN.Marshal(strike)))
	})
	observetest.Await(s.t, "the trigger to be armed", func() bool { return len(armed) > 0 })
	return firings
}

type struck struct {
	stage   *stage
	agent   launched
	db      *observetest.Planted
	firings <-chan nemesis.Firing
	firing  nemesis.Firing
	events  func(node string) []nemesis.Event
}

// startPlanted runs the planted program under an agent, in a run that has begun.
func startPlanted(t *testing.T, functions ...string) struck {
	t.Parallel()
	testneed.Root(t)
	s, program := newStage(t, "127.0.0.1", "n1"), observetest.Compile(t, "gcc", "planted.c")
	cmd, log := exec.Command(program), must.Get(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	cmd.Stderr = log
	args := []string{"--log", log.Name(), "--process", program, "--binary", program, "--files=false"}
	for _, function := range functions {
		args = append(args, "--function", function)
	}
	x := struck{stage: s, agent: launch(t, s.command(qnemesis(), "n1", args...))}
	x.agent.needProbes(t)
	x.events = s.record()
	s.begin()
	x.db = observetest.Start(t, cmd)
	// Events that seem to be from before the run are not sent.
	observetest.Await(t, "the agent's clock", func() bool { return s.document().Agents[0].Through > 0 })
	return x
}

// strikeAt runs the planted program into a trigger.
func strikeAt(t *testing.T, kind string, strike *nemesis.Strike) struck {
	x := startPlanted(t, "become_leader")
	x.firings = x.stage.script(nemesis.Trigger{ID: 7, Kind: kind, Nodes: []string{"n1"}, Freeze: true}, strike)
	x.db.Tell("ls")
	observetest.Await(t, "the firing", func() bool { return len(x.firings) > 0 })
	x.firing = <-x.firings
	if want := strings.HasPrefix(kind, "fn:"); x.firing.Trigger != 7 || x.firing.Kind != kind || x.firing.Frozen != want {
		t.Fatalf("got %+v", x.firing)
	}
	return x
}

func (x struck) stopped() bool {
	return strings.HasPrefix(procStatus(fmt.Sprint("/proc/", x.db.Process.Pid), "State"), "T")
}

const leader = "fn:become_leader"

func TestTriggersFireOnceAndRelease(t *testing.T) {
	for name, c := range map[string]struct {
		kind   string
		strike *nemesis.Strike
	}{
		"log":       {"log:took snapshot", &nemesis.Strike{Decision: 1}},
		"no strike": {leader, &nemesis.Strike{Hold: time.Hour}},
		"no answer": {leader, nil},
	} {
		t.Run(name, func(t *testing.T) {
			x := strikeAt(t, c.kind, c.strike)
			x.db.Do("")
			time.Sleep(3 * batchInterval) // the trigger is listed again
			x.db.Do("ls")
			must.Do(x.agent.Process.Signal(syscall.SIGTERM))
			if must.Do(x.agent.Wait()); len(x.firings) > 0 {
				t.Errorf("it fired again: %+v", <-x.firings)
			}
		})
	}
}

func TestFilesAreOnByDefaultAndFreeze(t *testing.T) {
	t.Parallel()
	testneed.Root(t)
	s, program := newStage(t, "127.0.0.1", "n1"), filepath.Join(t.TempDir(), rand.Text())
	must.Do(os.Rename(observetest.Compile(t, "gcc", "filer.c"), program))
	if a := launch(t, s.command(qnemesis(), "n1", "--process", program)); !slices.Contains(a.Sources, "files") {
		testneed.Missing(t, "needs eBPF and BTF: %q", a.Problems)
	}
	s.begin()
	const kind = "file:rename *.snap"
	firings := s.script(nemesis.Trigger{ID: 7, Kind: kind, Nodes: []string{"n1"}, Freeze: true}, &nemesis.Strike{Decision: 1, Kills: true})
	data := t.TempDir()
	x := struck{db: observetest.Start(t, &exec.Cmd{Path: program, Dir: data})}
	x.db.Tell("create tmp\nrename tmp 1.snap\nunlink 1.snap\n")
	observetest.Await(t, "the freeze", func() bool { return len(firings) > 0 && x.stopped() })
	if _, err := os.Stat(filepath.Join(data, "1.snap")); err != nil {
		t.Errorf("it did not stop at the rename: %v", err)
	}
	if firing := <-firings; firing.Kind != kind || !firing.Frozen {
		t.Errorf("got %+v", firing)
	}
}

func TestAProcessIsAllThatFunctionsNeed(t *testing.T) {
	t.Parallel()
	testneed.Root(t)
	s, library := newStage(t, "127.0.0.1", "n1"), filepath.Join(t.TempDir(), "libraft.so.2")
	must.Do(os.Rename(observetest.Compile(t, "gcc", "planted.c", "-shared", "-fPIC", "-Dmain=serve"), library))
	caller := observetest.Compile(t, "gcc", "caller.c")
	db := observetest.Start(t, exec.Command(caller, library))
	db.Do("")
	if a := launch(t, s.command(qnemesis(), "n1", "--process", caller, "--files=false")); !slices.Contains(a.Sources, "functions") {
		t.Skipf("needs eBPF and Linux 6.6: %q", a.Problems)
	}
	s.begin()
	firings := s.script(nemesis.Trigger{ID: 7, Kind: leader, Nodes: []string{"n1"}, Freeze: true}, &nemesis.Strike{})
	observetest.Await(t, "the firing", func() bool { db.Do("l"); return len(firings) > 0 })
	if firing := <-firings; !firing.Frozen {
		t.Errorf("got %+v", firing)
	}
}

func TestATriggerWaitsForItsPast(t *testing.T) {
	const snapshot, stepDown = "log:took snapshot", "fn:step_down"
	commands := map[string]string{leader: "l", snapshot: "s", stepDown: "d"}
	for _, c := range []struct {
		kind, after string
		within      time.Duration
		// early puts the earlier event before the trigger is armed.
		early bool
	}{
		{leader, stepDown, time.Hour, false}, {leader, snapshot, time.Hour, false}, {leader, snapshot, time.Hour, true},
		{snapshot, leader, time.Hour, false}, {snapshot, snapshot, time.Hour, false}, {snapshot, leader, 1, true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			x := startPlanted(t, "become_leader", "step_down")
			seen := 0
			happen := func(kind string) {
				x.db.Tell(commands[kind])
				seen++
				observetest.Await(t, kind, func() bool {
					return len(slices.DeleteFunc(x.events("n1"), func(e nemesis.Event) bool { return commands[e.Kind] == "" })) == seen
				})
			}
			if c.early {
				happen(c.after)
			}
			trigger := nemesis.Trigger{ID: 7, Kind: c.kind, Nodes: []string{"n1"}, Freeze: true, After: c.after, Within: c.within}
			firings := x.stage.script(trigger, &nemesis.Strike{})
			if !c.early && c.kind != c.after {
				happen(c.kind)
			}
			if !c.early {
				happen(c.after)
			}
			tooSoon := len(firings)
			happen(c.kind)
			must.Do(x.agent.Process.Signal(syscall.SIGTERM))
			must.Do(x.agent.Wait())
			if want := c.within == time.Hour; tooSoon > 0 || want != (len(firings) == 1) || want && (<-firings).Frozen != (c.kind == leader) {
				t.Errorf("%d firings came too soon, and %d are left", tooSoon, len(firings))
			}
		})
	}
}

func TestFreezeLastsForTheHold(t *testing.T) {
	x := strikeAt(t, leader, &nemesis.Strike{Decision: 1, Hold: 2 * time.Second})
	observetest.Await(t, "the freeze", x.stopped)
	x.db.Do("")
}

func TestAStrikeThatComesTooLateIsReported(t *testing.T) {
	x := strikeAt(t, leader, &nemesis.Strike{Decision: 12, Kills: true})
	x.db.Do("")
	observetest.Await(t, "the problem", func() bool {
		return strings.Contains(fmt.Sprint(x.stage.document().Agents), "decision 12 was not exact")
	})
}

func TestWatchdogReleasesWhenTheAgentCannot(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			x := strikeAt(t, leader, &nemesis.Strike{Decision: 1, Hold: time.Hour})
			must.Do(x.agent.Process.Signal(signal))
			observetest.Await(t, "the release", func() bool { return !x.stopped() })
			x.db.Do("")
		})
	}
}

func TestOnlyTheTestResumesItsPause(t *testing.T) {
	for _, agentDies := range []bool{false, true} {
		t.Run(fmt.Sprint("agent dies: ", agentDies), func(t *testing.T) {
			x := strikeAt(t, leader, &nemesis.Strike{Decision: 1, Pauses: true})
			observetest.Await(t, "the freeze", x.stopped)
			must.Do(x.db.Process.Signal(syscall.SIGSTOP))
			if agentDies {
				must.Do(x.agent.Process.Kill())
			}
			if time.Sleep(probes.MaxFreeze + 2*time.Second); !x.stopped() {
				t.Errorf("the pause was undone, and the state is %q", procStatus(fmt.Sprint("/proc/", x.db.Process.Pid), "State"))
			}
		})
	}
}

func TestAFreezeIsNoPauseUntilOneStrikesIt(t *testing.T) {
	x := strikeAt(t, leader, &nemesis.Strike{Decision: 1, Pauses: true})
	paused := func() bool {
		return slices.ContainsFunc(x.events("n1"), func(e nemesis.Event) bool { return e.Kind == "proc:stop" })
	}
	observetest.Await(t, "the freeze", x.stopped)
	frozenBy := time.Since(x.stage.began)
	observetest.Await(t, "a look at the frozen process", func() bool {
		agent := x.stage.document().Agents[0]
		return agent.Through > frozenBy+batchInterval && slices.Equal(agent.Health.Watching, []string{"exits", "stops"})
	})
	if paused() {
		t.Error("the freeze was reported as a pause")
	}
	must.Do(x.db.Process.Signal(syscall.SIGSTOP))
	observetest.Await(t, "the pause", paused)
}
