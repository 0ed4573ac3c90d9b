package mallory_test

import (
	"slices"
	"strings"
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

const (
	killOne = `{:enabled true, :op-types [:kill :start :pause :resume],
		:enabled-ops ({:f :kill, :values [:one]} {:f :start, :values [:all]}), :reset-ops [{:type :info, :f :start, :value :all}]}`
	partitionsOff = `{:enabled false, :op-types [:start-partition :stop-partition], :enabled-ops [], :reset-ops []}`
	// Its :pause only shares a name with Jepsen's, and its resets come wrapped in a generator.
	disk = `{:enabled true, :op-types [:fill :free :fsck :pause],
		:enabled-ops [{:f :fill, :values [nil]} {:f :pause, :values [:one]} {:f :free, :values [nil]}],
		:reset-ops [#jepsen.generator.Limit{:remaining 1, :gen {:type :info, :f :free}} {:type :info, :f :fsck, :value 7}]}`
	membership = `{:enabled true, :op-types [:join :leave], :enabled-ops [{:f :join, :values [nil]} {:f :leave, :values [nil]}], :reset-ops []}`
)

func TestOnlyWhatTheTestAllows(t *testing.T) {
	for _, strategy := range []nemesis.Strategy{nemesis.Adaptive, nemesis.Paper, nemesis.Random} {
		t.Run(string(strategy), func(t *testing.T) {
			data := t.TempDir()
			f := newFork(t, server.Config{Data: data, Mallory: server.MalloryConfig{Strategy: strategy, Seed: 3}})
			f.begin(killOne + partitionsOff + strings.ReplaceAll(disk, ":pause", ":stall"))
			follows := map[string][]string{
				"kill": {"", "start"}, "start": {"kill"},
				"fill": {"", "fsck"}, "stall": {"", "fsck"}, "free": {"fill", "stall"}, "fsck": {"free"},
			}
			last, seen := map[bool]string{}, map[string]bool{}
			opsOfThreeEpisodes := 300
			if strategy == nemesis.Adaptive {
				opsOfThreeEpisodes = 700
			}
			f.play(opsOfThreeEpisodes, func(name string, reply edn.Value) bool {
				stock := name == "kill" || name == "start"
				if !slices.Contains(follows[name], last[stock]) {
					t.Fatalf("%v came after %q", reply, last[stock])
				}
				if value := field(reply, "value"); name == "kill" && len(value.Items) != 1 || name == "fsck" && value.Name() != "7" {
					t.Fatalf("%v has the wrong value", reply)
				}
				if _, dispatched := reply.Get("must-dispatch"); dispatched == (name == "fsck") {
					t.Fatalf("%v: only listed ops can be dispatched", reply)
				}
				last[stock], seen[name] = name, true
				return true
			})
			f.end()
			if len(seen) != len(follows) {
				t.Errorf("saw only %v", seen)
			}
			checkSteps(f, data)
		})
	}
}

// checkSteps checks that every op was credited to a decision, and that episodes ended healed.
func checkSteps(f *fork, data string) {
	db, err := store.Open(data)
	f.check(err)
	defer db.Close()
	steps, err := db.Steps(f.lastRun().Run, 0)
	f.check(err)
	owed := map[string]int{"kill": 1, "start": -1, "fill": 2, "stall": 2, "free": -1, "fsck": -1}
	unhealed, episode := 0, 0
	for _, step := range steps {
		if step.F != "" && step.Decision == 0 {
			f.Fatalf("no decision is credited with %+v", step)
		}
		if step.Episode != episode && unhealed != 0 {
			f.Fatalf("episode %d ended unhealed", episode)
		}
		unhealed, episode = unhealed+owed[step.F], step.Episode
	}
	if episode < 2 {
		f.Errorf("there were only %d episodes", episode)
	}
}

func TestCustomPackagesKeepTheirOwnValues(t *testing.T) {
	f := newFork(t, server.Config{})
	f.begin(disk)
	pauses := 0
	f.play(30, func(name string, reply edn.Value) bool {
		if name == "pause" {
			if pauses++; field(reply, "value").Name() != "one" {
				t.Fatalf("a package that may not take nodes got %v", reply)
			}
		}
		return true
	})
	if pauses == 0 {
		t.Error("no pause was chosen")
	}
}

func TestAnOpThatDispatchTurnsDownIsDropped(t *testing.T) {
	f := newFork(t, server.Config{})
	f.begin(membership)
	refused := 0
	f.play(10, func(name string, _ edn.Value) bool {
		if name == "join" {
			refused++
		}
		return name != "join"
	})
	if run := f.lastRun(); refused == 0 || run.Faults != 10 {
		t.Errorf("%d refusals and %d faults", refused, run.Faults)
	}
}

func TestTheTimeLimitAlwaysSeesAnOp(t *testing.T) {
	for name, packages := range map[string]string{"no faults": partitionsOff, "all turned down": membership} {
		t.Run(name, func(t *testing.T) {
			f := newFork(t, server.Config{})
			f.begin(packages)
			sleeps := 0
			for range 600 {
				if field(f.poll(), "type").Name() == "sleep" {
					f.post("/client/invoke", "op", "{:type :sleep, :value 0, :time 1, :process :nemesis}")
					sleeps++
				}
			}
			if run := f.lastRun(); sleeps < 3 || run.Ops != 0 {
				t.Errorf("%d sleeps in a minute, and %d ops", sleeps, run.Ops)
			}
		})
	}
}

func TestUnsafePackagesAreLeftOut(t *testing.T) {
	for _, unsafe := range []string{
		`:enabled-ops [{:f :x, :values [#ns.Record{:a 1}]}]`,
		`:enabled-ops [{:f :x, :values [[#=(+ 1 2)]]}]`,
		`:enabled-ops [{:f :x, :values [nil]}], :reset-ops [{:f :y, :value #=(+ 1 2)}]`,
		`:enabled-ops [{:f :x, :values [nil]}], :reset-ops [#object[ns$heal 0x1a "ns$heal@1a"]]`,
		`:enabled-ops nil`,
	} {
		f := newFork(t, server.Config{})
		f.begin(killOne + "{:enabled true, :op-types [:x], " + unsafe + "}")
		f.play(12, func(name string, reply edn.Value) bool {
			if name != "kill" && name != "start" {
				t.Fatalf("%s: got %v", unsafe, reply)
			}
			return true
		})
		f.end()
		if run := f.lastRun(); !warns(run, "[:x] was left out") {
			t.Errorf("%s: warnings %q", unsafe, run.Warnings)
		}
	}
}
