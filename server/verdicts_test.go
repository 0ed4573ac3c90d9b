package server_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

const (
	canKill      = `:faults [{:f :kill, :values [:all], :undo {:f :start, :value :all}}] :recovery-limit 10000000000`
	canPause     = `:faults [{:f :pause, :values [:all], :undo {:f :resume, :value :all}}]`
	canPartition = `:faults [{:f :start-partition, :values [:one], :undo {:f :stop-partition}}]`
	onlyOffers   = `:recovery-limit 10000000000`
	everyNode    = `{"n1" "", "n2" "", "n3" ""}`
)

// completed is how many ops with an :f have a completion.
func (x *toy) completed(f string) int64 {
	if x.busy != nil && x.busy.F == f {
		return x.count(f) - 1
	}
	return x.count(f)
}

func TestAHealthyTestPassesWithNoWarning(t *testing.T) {
	t.Parallel()
	x := &toy{setup: canKill, nemesis: always(everyNode)}
	x.play(t).is("pass", "").counts(x.completed("kill"), 0)
}

func TestFaultsThatSayTheyDidNothingAreIneffective(t *testing.T) {
	t.Parallel()
	for _, result := range []string{`:no-target`, `:skipped`, `"no leader"`, `{}`, `:dud`} {
		x := &toy{setup: canKill + " :ineffective [:dud]", nemesis: always(result), length: 20 * time.Second}
		x.play(t).is("inconclusive", ":kill never landed.*"+result).counts(0, x.completed("kill"))
	}
	(&toy{setup: canKill, nemesis: always(`"crashed: java.lang.Error"`)}).play(t).is("inconclusive", "ended in an error").counts(0, 0)
}

func TestOpsThatOnlyLookAreNoFaults(t *testing.T) {
	t.Parallel()
	x := &toy{setup: ":idle [:peek]", offers: "{:f :peek} {:f :check-clock-offsets} {:f :compact}"}
	if x.play(t).is("pass", "").counts(x.completed("compact"), 0); x.count("peek") == 0 || x.count("check-clock-offsets") == 0 {
		t.Errorf("the nemesis ran only %v", x.invoked)
	}
}

func TestAKillOfWhatIsStillRunningDoesNotCount(t *testing.T) {
	t.Parallel()
	x := &toy{setup: canKill, nemesis: func(f string, _ edn.Value) (string, time.Duration) {
		return strings.ReplaceAll(everyNode, `""`, map[string]string{"kill": `""`, "start": ":already-running"}[f]), 0
	}}
	x.play(t).is("inconclusive", ":kill never landed.*grepkill").counts(0, x.completed("kill"))
}

func TestAnAgentSeesWhetherAFaultLanded(t *testing.T) {
	t.Parallel()
	watching := &nemesis.Health{Watching: []string{"exits", "stops"}}
	for _, c := range []struct {
		name, setup, fault, healing, result, cause string
		// shown is what a node does in one tick.
		shown func(x *toy, node string, harmed, changed bool) nemesis.Events
	}{
		{"kill", canKill, "kill", "start", everyNode, "live on", func(x *toy, _ string, harmed, changed bool) nemesis.Events {
			return processEvents(x, watching, map[bool]string{true: "proc:exit", false: "proc:start"}[harmed], changed)
		}},
		{"pause", canPause, "pause", "resume", everyNode, "never saw the process stop", func(x *toy, _ string, harmed, changed bool) nemesis.Events {
			return processEvents(x, watching, map[bool]string{true: "proc:stop", false: "proc:continue"}[harmed], changed)
		}},
		{"silence", canKill, "kill", "start", everyNode, "packets go on", func(x *toy, node string, harmed, _ bool) nemesis.Events {
			return chatter(x, node, !harmed, !harmed)
		}},
		{"partition", canPartition, "start-partition", "stop-partition", `[:isolated {"n1" #{"n2" "n3"}, "n2" #{"n1"}, "n3" #{"n1"}}]`, "cross it",
			func(x *toy, node string, harmed, _ bool) nemesis.Events { return chatter(x, node, true, !harmed) }},
	} {
		for _, works := range []bool{true, false} {
			t.Run(c.name, func(t *testing.T) {
				x, before := &toy{setup: c.setup, nemesis: always(c.result), length: 40 * time.Second}, map[string]bool{}
				x.agent = func(node string) nemesis.Events {
					harmed := works && x.stands(c.fault, c.healing)
					changed := harmed != before[node]
					before[node] = harmed
					return c.shown(x, node, harmed, changed)
				}
				if run := x.play(t); works {
					run.is("pass", "").counts(x.completed(c.fault), 0)
				} else {
					run.is("inconclusive", c.fault+" never landed.*"+c.cause).counts(0, x.completed(c.fault))
				}
			})
		}
	}
}

func processEvents(x *toy, health *nemesis.Health, kind string, happened bool) (batch nemesis.Events) {
	if happened {
		batch.Events = []nemesis.Event{{Time: x.now - tick/2, Kind: kind}}
	}
	if kind != "proc:exit" {
		batch.Health = health
	}
	return batch
}

// chatter has each node send to the next in a ring, every tick.
func chatter(x *toy, node string, sends, hears bool) (batch nemesis.Events) {
	own := nemesis.MessageID(node[1] - '1')
	id := func(sender nemesis.MessageID) nemesis.MessageID { return 3*nemesis.MessageID(x.now/tick+1) + sender%3 }
	if sends && x.now > 0 {
		batch.Events = append(batch.Events, nemesis.Event{Time: x.now - 2*time.Millisecond, Kind: "net:send 2380 small", Send: id(own)})
	}
	if hears && x.now > 0 {
		batch.Events = append(batch.Events, nemesis.Event{Time: x.now - time.Millisecond, Kind: "net:recv 2380 small", Recv: id(own + 2)})
	}
	return batch
}

func TestASystemThatNeedsQuietToComeUpGetsIt(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{":adaptive", ":paper", ":random :fault-rate 20"} {
		x := &toy{setup: canKill + " :strategy " + strategy}
		x.client = func(string) edn.OpType {
			return okIf(x.now >= 20*time.Second && (len(x.invoked) == 0 || x.invoked[0].Time >= 20*time.Second))
		}
		if run := x.play(t).is("pass", ""); run.Faults == 0 {
			t.Errorf("%s made no fault", strategy)
		}
	}
	never := &toy{setup: canKill, length: 50 * time.Second, client: func(string) edn.OpType { return edn.Fail }}
	never.play(t).is("inconclusive", "wait for the first client op to succeed, and none ever did")
}

func TestClientsThatHangAreNoPass(t *testing.T) {
	t.Parallel()
	x := &toy{setup: canPause, length: 330 * time.Second}
	x.client = func(string) edn.OpType {
		return map[bool]edn.OpType{true: edn.Invoke, false: edn.OK}[x.now > 10*time.Second && x.now < 310*time.Second]
	}
	x.play(t).is("inconclusive", "hung inside their ops for 5m0s")
}

func TestASecondOfServiceAfterEachHealingIsNoRecovery(t *testing.T) {
	t.Parallel()
	x := &toy{setup: canKill}
	x.client = func(string) edn.OpType {
		healed, _ := x.last("start")
		return okIf(len(x.invoked) == 0 || !x.stands("kill", "start") && x.now-healed.Time <= time.Second+tick)
	}
	if run := x.play(t); run.Verdict != "fail" || run.Findings[0].Kind != "unavailable" {
		t.Errorf("got %s and %q", run.Verdict, run.Warnings)
	}
}

func TestWhatNeverSucceedsIsNamed(t *testing.T) {
	t.Parallel()
	(&toy{setup: canKill, client: func(f string) edn.OpType { return okIf(f == "read") }}).play(t).is("inconclusive", "no :write ever succeeded")
	x := &toy{setup: canKill}
	x.client = func(string) edn.OpType { return okIf(x.busy == nil && !x.stands("kill", "start")) }
	x.play(t).is("pass", "none of the .* client ops under a fault succeeded")
}

func TestEachFaultHasItsOwnHealing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ setup, offers, breaks, verdict, warning string }{
		{"", "{:f :compact}", "compact", "fail", ""},
		{":one-shot [:zap]", "{:f :zap}", "zap", "fail", ""},
		{"", "{:f :start-packet} {:f :stop-packet, :heals? true}", "start-packet", "fail", ""},
		{":pairs [{:fault :zap, :healing :unzip}]", "{:f :zap} {:f :unzip, :heals? true}", "zap", "fail", ""},
		{"", "{:f :zap} {:f :unzip, :heals? true, :undoes [:zap]}", "zap", "fail", ""},
		{"", "{:f :zap}", "zap", "inconclusive", ":zap may explain"},
		{"", "{:f :start-packet} {:f :bump-clock} {:f :reset-clock, :heals? true}", "start-packet", "inconclusive", ":start-packet may explain"},
		{canPartition, "{:f :truncate} {:f :reset-clock, :heals? true}", "truncate", "inconclusive", ":truncate may explain"},
	} {
		t.Run(c.offers, func(t *testing.T) {
			x := &toy{setup: onlyOffers + " " + c.setup, offers: c.offers, length: 90 * time.Second}
			x.client = func(string) edn.OpType { return okIf(x.count(c.breaks) == 0 || x.now < 20*time.Second) }
			run := x.play(t)
			if c.verdict == "inconclusive" {
				run.is(c.verdict, c.warning)
			} else if run.Verdict != "fail" || run.Findings[0].Kind != "unavailable" {
				t.Errorf("got %s and %q", run.Verdict, run.Warnings)
			}
		})
	}
}

func TestAClusterTooDeadToHealDoesNotPass(t *testing.T) {
	t.Parallel()
	for serves, verdict := range map[bool]string{false: "inconclusive", true: "pass"} {
		x := &toy{setup: onlyOffers, offers: `{:f :shrink, :value "n1"} {:f :grow, :value "n1", :heals? true}`, length: 90 * time.Second}
		x.nemesis = func(f string, _ edn.Value) (string, time.Duration) {
			return map[string]string{"shrink": `"n1"`, "grow": `{:error "no leader"}`}[f], 0
		}
		x.client = func(string) edn.OpType { return okIf(serves || x.count("shrink") == 0 || x.now < 20*time.Second) }
		run := x.play(t)
		stuck := slices.ContainsFunc(run.Warnings, func(w string) bool { return strings.Contains(w, ":grow could not heal the cluster") })
		if run.Verdict != verdict || stuck == serves {
			t.Errorf("got %s and %q, want %s", run.Verdict, run.Warnings, verdict)
		}
	}
}

func TestARefusedRemovalHidesNoOutage(t *testing.T) {
	t.Parallel()
	x := &toy{setup: onlyOffers + ` :pairs [{:fault :shrink, :healing :grow}]`, offers: `{:f :shrink, :value "n1"}`, offersOnce: true, length: 90 * time.Second}
	x.nemesis = always(":removal-refused")
	x.client = func(string) edn.OpType { return okIf(x.now < 20*time.Second) }
	if run := x.play(t); x.count("shrink") == 0 || len(run.Findings) != 1 || run.Findings[0].Kind != "unavailable" {
		t.Errorf("got %s and %q", run.Verdict, run.Warnings)
	}
}

func TestOnlyARemovalThatHappenedExcusesAnExit(t *testing.T) {
	t.Parallel()
	for result, findings := range map[string]int{":removed": 0, ":refused": 1, `{:error "unhealthy cluster"}`: 1, `"crashed: timeout"`: 1} {
		x := &toy{offers: `{:f :remove-node, :value "n1"}`, offersOnce: true, nemesis: always(result), agentFrom: 5 * time.Minute, length: 305 * time.Second}
		x.agent = func(node string) (batch nemesis.Events) {
			if node == "n1" && x.now == 5*time.Minute {
				batch.Crashes = []nemesis.Crash{{Time: x.now, Kind: "exit", Summary: "exit status 1"}}
			}
			return batch
		}
		if run := x.play(t); len(run.Findings) != findings {
			t.Errorf("after %s: got the findings %+v", result, run.Findings)
		}
	}
}

func TestAKillThatCompletesVeryLateIsHealedAtOnce(t *testing.T) {
	t.Parallel()
	const late = 330 * time.Second
	x := &toy{setup: canKill, length: late + time.Minute}
	x.nemesis = func(string, edn.Value) (string, time.Duration) {
		return everyNode, map[bool]time.Duration{true: late}[len(x.invoked) == 1]
	}
	x.play(t).is("pass", "").counts(x.completed("kill"), 0)
	if next := x.invoked[1]; next.F != "start" || next.Time > x.invoked[0].Time+late+5*time.Second {
		t.Errorf("the kill was followed by %s at %v", next.F, next.Time)
	}
}

func TestStatsAloneIsNoBug(t *testing.T) {
	t.Parallel()
	for _, verdict := range []string{
		`{:valid? false, :never-succeeded [:cas]}`,
		`{:valid? false, :summary "the stats/by-f/cas checker rejected the history"}`,
	} {
		(&toy{setup: canKill, verdict: verdict, length: 5 * time.Second}).play(t).is("inconclusive", "checker/stats.*:cas")
	}
}

func TestOneFailureHidesNoOther(t *testing.T) {
	t.Parallel()
	run := (&toy{setup: canKill, length: 5 * time.Second, verdict: `{:valid? false, :summary "usual", :others
		[{:summary "rare", :time 7} {:summary "the stats checker rejected the history"} {:summary "panic: a", :crashed "n2"}]}`}).play(t)
	if found := run.Findings; len(found) != 3 || found[1].Signature != "checker: rare" || found[1].Time != 7 || found[2].Signature != "crash: panic: a" {
		t.Errorf("got %+v", found)
	}
}

func TestASignatureFollowsTheBug(t *testing.T) {
	t.Parallel()
	signature := func(x *toy) string {
		x.setup, x.length = canKill, 5*time.Second
		return x.play(t).Findings[0].Signature
	}
	rejected := func(anomaly string) string {
		return signature(&toy{verdict: `{:valid? false, :summary "the elle checker rejected the history: ` + anomaly + `"}`})
	}
	if g0, g2 := rejected("G0"), rejected("G2"); g0 == g2 || g0 != rejected("G0") {
		t.Errorf("two anomalies have the signatures %q and %q", g0, g2)
	}
	withAgent := &toy{}
	withAgent.agent = func(node string) (batch nemesis.Events) {
		if node == "n1" && withAgent.now == time.Second {
			batch.Crashes = []nemesis.Crash{{Time: time.Second, Kind: "panic", Summary: "panic: tocommit(12) is out of range"}}
		}
		return batch
	}
	without := &toy{verdict: `{:valid? false, :crashed "n2", :summary "2026-01-02 15:04:05.123 C | raft: tocommit(7) is out of range"}`}
	if seen, logged := signature(withAgent), signature(without); seen != logged {
		t.Errorf("one crash has the signatures %q and %q", seen, logged)
	}
}

func TestAnAgentsProblemsAreWarnings(t *testing.T) {
	t.Parallel()
	x := &toy{setup: canKill, length: 5 * time.Second, agent: func(string) nemesis.Events {
		return nemesis.Events{Health: &nemesis.Health{Problems: []string{"logs: there is no /db.log"}}}
	}}
	x.play(t).is("pass", "the agent on n1, n2, n3: logs: there is no /db.log")
}
