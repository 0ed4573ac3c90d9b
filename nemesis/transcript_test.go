package nemesis_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

var rewrite = flag.Bool("rewrite", false, "rewrite testdata/transcripts with what the strategies decide now")

// A transcript pins a strategy's decisions. When one is meant to change, rewrite it and read the diff.
func TestTranscripts(t *testing.T) {
	for name, c := range map[string]struct {
		strategy nemesis.Strategy
		without  []nemesis.Part
		length   time.Duration
	}{
		"adaptive":       {nemesis.Adaptive, nil, 6 * time.Minute},
		"adaptive-bare":  {nemesis.Adaptive, nemesis.Parts(), time.Minute},
		"paper":          {nemesis.Paper, nil, 2 * time.Minute},
		"random":         {nemesis.Random, nil, 4 * time.Minute},
		"jepsen":         {nemesis.Jepsen, nil, time.Minute},
		"jepsen-matched": {nemesis.JepsenMatched, nil, time.Minute},
		"replay":         {"replay", nil, 100 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			setup := toySetup()
			setup.Strategy, setup.Without = c.strategy, c.without
			s := &scribe{subject: startSubject(setup), cluster: newToy(), watched: c.strategy.Watches(), scored: c.strategy != "replay"}
			s.playUntil(c.length / 3)
			s.write("restart")
			s.restart()
			s.playUntil(c.length)
			checkTranscript(t, filepath.Join("testdata", "transcripts", name+".txt"), s.text.String())
		})
	}
}

func checkTranscript(t *testing.T, path, got string) {
	if *rewrite {
		must.Do(os.WriteFile(path, []byte(got), 0o644))
	}
	gotLines, wantLines := strings.Split(got+"(the end)", "\n"), strings.Split(string(must.Get(os.ReadFile(path)))+"(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s:%d: if this change is meant, run with -rewrite\n got %s\nwant %s", path, i+1, gotLines[i], wantLines[i])
		}
	}
}

// scribe plays a test on the toy cluster, and writes down its inputs (>) and the replies (<).
type scribe struct {
	*subject
	cluster *toy
	// watched says that the test chooses its own faults, and scored that the steps are worth writing down.
	watched, scored bool
	text            strings.Builder
	now             time.Duration
	armed           []nemesis.Trigger
	// ownOps counts those of the test's own generator, whose next is due at ownDue.
	ownOps int
	ownDue time.Duration
}

func (s *scribe) write(format string, args ...any) {
	fmt.Fprintf(&s.text, "%7.3f %s\n", s.now.Seconds(), fmt.Sprintf(format, args...))
}

func (s *scribe) playUntil(end time.Duration) {
	for s.now < end {
		decision := s.ask(0)
		if op := decision.Op; op != nil && s.cluster.chance(40) {
			s.write("> declined #%d", op.Decision)
			decision = s.ask(op.Decision)
		}
		switch op := decision.Op; {
		case op != nil:
			s.carryOut(op.F.Name(), *cmp.Or(op.Value, &edn.Value{}), op.Decision)
		case s.watched && s.now >= s.ownDue:
			s.ownOps, s.ownDue = s.ownOps+1, s.now+time.Duration(float64(8*time.Second)/cmp.Or(decision.Speed, 1))
			s.carryOut([]string{"start", "kill"}[s.ownOps%2], keyword([]string{"all", "one"}[s.ownOps%2]), 0)
		case s.cluster.chance(100):
			s.carryOut("compact", edn.Value{}, 0)
		default:
			s.waitUntil(decision.WaitUntil)
		}
	}
}

func (s *scribe) ask(declined int64) nemesis.Decision {
	decision := must.Get(s.run.Next(nemesis.Request{Time: s.now, Offers: s.cluster.offers(), Declined: declined}))
	for _, step := range s.run.Drain().Steps {
		if s.scored {
			s.write("  step %d of episode %d, reward %+.2f: %s", step.Number, step.Episode, step.Reward, step.Why)
		}
	}
	s.write("< %s", describe(decision))
	if !reflect.DeepEqual(decision.Triggers, s.armed) && len(decision.Triggers)+len(s.armed) > 0 {
		s.write("< armed %s", describeTriggers(decision.Triggers))
	}
	s.armed = decision.Triggers
	return decision
}

func describe(d nemesis.Decision) string {
	text := fmt.Sprintf("wait until %.3f", d.WaitUntil.Seconds())
	if op := d.Op; op != nil {
		text = fmt.Sprintf("#%d %v %v at %.3f", op.Decision, op.F, *cmp.Or(op.Value, &edn.Value{}), d.At.Seconds())
		if op.Trigger != nil {
			text += fmt.Sprint(", striking at ", op.Trigger.Kind, " on ", op.Trigger.Node)
		}
	}
	if d.Offer != nil {
		text += fmt.Sprint(", offer ", *d.Offer)
	}
	if d.Prefer != nil {
		text += fmt.Sprint(", preferring ", d.Prefer.F, " ", d.Prefer.Value)
	}
	if d.Speed != 0 {
		text += fmt.Sprintf(", at %.2f times the speed", d.Speed)
	}
	return text
}

func describeTriggers(triggers []nemesis.Trigger) string {
	var texts []string
	for _, trigger := range triggers {
		texts = append(texts, fmt.Sprintf("%d %s%s", trigger.ID, trigger.Kind, map[bool]string{true: " (freeze)"}[trigger.Freeze]))
	}
	return cmp.Or(strings.Join(texts, ", "), "nothing")
}

func (s *scribe) carryOut(f string, value edn.Value, decision int64) {
	op := edn.Op{Time: s.now, Type: edn.Info, Process: edn.Nemesis, F: f, Value: value, Decision: decision}
	must.Do(s.run.AddOps(nemesis.Unnumbered, []edn.Op{op}))
	s.now += 40 * time.Millisecond
	if f == "grow" && s.cluster.chance(2) {
		s.now += 1500 * time.Millisecond
		s.ask(0)
	}
	var kinds []string
	if op.Time, op.Errored = s.now, s.cluster.chance(15); op.Errored {
		s.write("> :%s threw", f)
	} else {
		op.Value, kinds = s.cluster.suffer(f, value, s.now)
		s.write("> :%s gave %v, then %s", f, op.Value, strings.Join(kinds, ", "))
	}
	must.Do(s.run.AddOps(nemesis.Unnumbered, []edn.Op{op}))
	s.report(kinds)
}

// waitUntil lets the clients work, and ends early at a strike.
func (s *scribe) waitUntil(end time.Duration) {
	counts, struck := nemesis.ByType{}, false
	for s.now < end && !struck {
		s.now = min(end, s.now+250*time.Millisecond)
		op := edn.Op{Time: s.now, Process: int64(s.cluster.random.IntN(len(toyNodes))), F: "write"}
		done := op
		done.Type = map[bool]edn.OpType{true: edn.OK, false: edn.Fail}[s.cluster.serves(s.now)]
		counts.Count(done.Type)
		must.Do(s.run.AddOps(nemesis.Unnumbered, []edn.Op{op, done}))
		s.report(nil)
		struck = len(s.armed) > 0 && s.cluster.chance(4) && s.fire()
	}
	s.write("> clients: %d ok, %d failed", counts.OK, counts.Fail)
}

func (s *scribe) report(kinds []string) {
	for _, batch := range s.cluster.batches(s.now, kinds) {
		must.Do(s.run.AddEvents(nemesis.Unnumbered, batch))
	}
}

func (s *scribe) fire() (struck bool) {
	trigger := s.armed[s.cluster.random.IntN(len(s.armed))]
	firing := nemesis.Firing{
		Trigger: trigger.ID, Kind: trigger.Kind, Time: s.now, Peer: s.cluster.anyNode(),
		Node:   trigger.Nodes[s.cluster.random.IntN(len(trigger.Nodes))],
		Frozen: trigger.Freeze && strings.HasPrefix(trigger.Kind, "fn:"),
	}
	s.write("> fired %d on %s, frozen: %v", firing.Trigger, firing.Node, firing.Frozen)
	strike := must.Get(s.run.Fire(firing))
	s.write("< %+v", strike)
	return strike.Decision != 0
}
