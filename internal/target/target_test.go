package target

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

var fiveNodes = []string{"n1", "n2", "n3", "n4", "n5"}

// bench is a clock, a cluster that does nothing, and a chooser with one answer.
type bench struct {
	now      time.Duration
	decision nemesis.Decision
	ops      []edn.Op
}

func (b *bench) Primaries() []string                   { return []string{"n2"} }
func (b *bench) Offers() []nemesis.Offer               { return nil }
func (b *bench) FlushEvents(time.Duration) error       { return nil }
func (b *bench) AddEvents(int64, nemesis.Events) error { return nil }

func (b *bench) Fire(nemesis.Firing) (nemesis.Strike, error)    { return nemesis.Strike{}, nil }
func (b *bench) Next(nemesis.Request) (nemesis.Decision, error) { return b.decision, nil }

func (b *bench) AddOps(_ int64, ops []edn.Op) error {
	b.ops = append(b.ops, ops...)
	return nil
}

func (b *bench) start(o Options) *Test {
	return NewTest(o, o.Setup("bench", fiveNodes, 5), func() time.Duration { return b.now }, b, b)
}

// drive runs the nemesis to its end, and returns what it did.
func (b *bench) drive(t *testing.T, test *Test) (actions []*Action) {
	t.Helper()
	for {
		turn, err := test.Driver.Next()
		switch {
		case err != nil:
			t.Fatal(err)
		case turn.Done:
			return actions
		case turn.Action == nil:
			b.now = turn.Wake
		default:
			b.now += time.Millisecond
			test.Driver.Complete(turn.Action, nil)
			actions = append(actions, turn.Action)
		}
	}
}

func TestJepsenScheduleFlipFlopsAtItsInterval(t *testing.T) {
	for _, speed := range []float64{1, 4} {
		b := &bench{decision: nemesis.Decision{Speed: speed, WaitUntil: 100 * time.Hour}}
		actions := b.drive(t, b.start(Options{Strategy: nemesis.JepsenMatched, Duration: 2 * time.Hour}))
		var fs []string
		for _, a := range actions {
			fs = append(fs, a.F)
		}
		fs, final := fs[:len(fs)-3], fs[len(fs)-3:]
		if !slices.Equal(final, []string{StopPartition, Resume, Start}) {
			t.Errorf("final healing is %v", final)
		}
		// A package has an op every 10 s, and kills and pauses share one.
		for pair, want := range map[[2]string]float64{{StartPartition, StopPartition}: 720, {Kill, Start}: 360, {Pause, Resume}: 360} {
			own := slices.DeleteFunc(slices.Clone(fs), func(f string) bool { return !slices.Contains(pair[:], f) })
			for i, f := range own {
				if f != pair[i%2] {
					t.Fatalf("op %d of %v is %s", i, pair, f)
				}
			}
			if ratio := float64(len(own)) / (want * speed); ratio < 0.88 || ratio > 1.12 {
				t.Errorf("at speed %v, %d ops of %v", speed, len(own), pair)
			}
		}
	}
}

func TestBadOpsAreErrors(t *testing.T) {
	for f, value := range map[string]edn.Value{
		Kill: edn.Vector(edn.String("n9")), StartPartition: edn.Keyword("all"), AddNode: edn.Keyword("one"), "melt": {},
	} {
		b := &bench{decision: nemesis.Decision{Op: &nemesis.Op{F: edn.Keyword(f), Value: &value}}}
		if _, err := b.start(Options{Duration: time.Hour}).Driver.Next(); err == nil || !strings.Contains(err.Error(), f) {
			t.Errorf(":%s %s gave the error %v", f, value, err)
		}
	}
}

func TestGrudgesHaveTheirShapes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		targets := targeter{fiveNodes, new(bench).Primaries, Rand(rapid.Int64().Draw(t, "seed"), "")}
		for spec, want := range map[string][]int{
			"one": {1, 1, 1, 1, 4}, "minority-third": {1, 1, 1, 1, 4}, "primaries": {1, 1, 1, 1, 4},
			"majority": {2, 2, 2, 3, 3}, "majorities-ring": {2, 2, 2, 2, 2},
		} {
			grudge, _ := targets.grudge(edn.Keyword(spec))
			var sizes []int
			for node, dropped := range grudge {
				sizes = append(sizes, len(dropped))
				if slices.ContainsFunc(dropped, func(other string) bool { return !slices.Contains(grudge[other], node) }) {
					t.Fatalf("%s is one-sided: %v", spec, grudge)
				}
			}
			if slices.Sort(sizes); !slices.Equal(sizes, want) {
				t.Fatalf("%s gave %v", spec, grudge)
			}
			if again, err := targets.grudge(grudge.Value()); err != nil || again.Value().String() != grudge.Value().String() {
				t.Fatalf("%v was read back as %v, %v", grudge, again, err)
			}
		}
	})
}

// serve runs the workload on a store that times out at times, and loses one
// acknowledged write in loseOneIn.
func serve(test *Test, seed int64, loseOneIn int) {
	r, store := Rand(seed, "store"), map[int]int{}
	for range 200 {
		var requests [5]Request
		for thread := range requests {
			requests[thread] = test.Workload.Invoke(thread)
		}
		for _, thread := range r.Perm(len(requests)) {
			request := requests[thread]
			reply := Reply{Type: edn.OK, Value: store[request.Key]}
			lost := loseOneIn > 0 && r.IntN(loseOneIn) == 0
			if r.IntN(5) == 0 {
				reply, lost = Reply{Type: edn.Info, Error: "timeout"}, r.IntN(2) == 0
			}
			if request.F == CAS && store[request.Key] != request.Old {
				reply.Type = edn.Fail
			} else if request.F != Read && !lost {
				store[request.Key] = request.Value
			}
			test.Workload.Complete(thread, reply)
		}
	}
}

func TestCheckerAcceptsARegisterAndRejectsLostWrites(t *testing.T) {
	for seed := range int64(20) {
		for loseOneIn, want := range map[int]Validity{0: Valid, 10: Invalid} {
			test := new(bench).start(Options{Seed: seed})
			serve(test, seed, loseOneIn)
			if result, err := test.Finish(); err != nil || result.Validity != want || result.Keys < 20 {
				t.Fatalf("seed %d: want %s, got %+v, %v", seed, want, result, err)
			}
		}
	}
}

func TestTheFirstUnexplainedOpIsNamed(t *testing.T) {
	ok := func(f Func, value int, invoked, completed int64) call {
		return call{Request: Request{F: f, Value: value}, outcome: edn.OK, invoked: invoked, completed: completed}
	}
	// The first read sees a write that is still in progress, and the second is stale.
	calls := []call{ok(Read, 1, 1, 2), ok(Write, 1, 0, 3), ok(Read, Missing, 4, 5), ok(Read, 1, 6, 7), ok(Read, Missing, 8, 9)}
	if got := firstUnexplained(calls); got != calls[2] {
		t.Errorf("%+v was blamed", got)
	}
}

func TestUnknownIsNotAPass(t *testing.T) {
	calls := []call{
		{Request: Request{F: Write, Value: 1}, outcome: edn.OK, invoked: 0, completed: 1},
		{Request: Request{F: Read, Value: 1}, outcome: edn.OK, invoked: 2, completed: 3},
	}
	if got := linearizable(calls, 1); got != Unknown {
		t.Errorf("a checker out of steps said %s", got)
	}
	if result, _ := new(bench).start(Options{}).Finish(); result.Verdict().Valid.Name() != "unknown" {
		t.Errorf("a run with no ops is %s", result.Validity)
	}
}

func TestHistoryIsAsJepsenWritesIt(t *testing.T) {
	var out strings.Builder
	b := &bench{decision: nemesis.Decision{Op: &nemesis.Op{F: edn.Keyword(Kill), Value: new(edn.Keyword("primaries")), Decision: 7}}}
	test := b.start(Options{Seed: 1, Duration: time.Second, History: &out})
	turn, _ := test.Driver.Next()
	b.now = 5
	test.Driver.Complete(turn.Action, nil)
	test.Workload.lanes[0].ok, test.Workload.lanes[1].ok = writableOps, writableOps
	test.Workload.Invoke(3)
	test.Workload.Complete(3, Reply{Type: edn.OK, Value: Missing})
	if _, err := test.Finish(); err != nil {
		t.Fatal(err)
	}
	want := `{:index 0, :time 0, :type :info, :process :nemesis, :f :kill, :value :primaries, :decision 7}
{:index 1, :time 5, :type :info, :process :nemesis, :f :kill, :value {"n2" :killed}, :decision 7}
{:index 2, :time 5, :type :invoke, :process 3, :f :read, :value [0 nil]}
{:index 3, :time 5, :type :ok, :process 3, :f :read, :value [0 0]}
`
	if out.String() != want || len(b.ops) != 4 {
		t.Errorf("the chooser got %d ops, and the history is\n%s", len(b.ops), &out)
	}
}

func TestAKeyIsCheckedEvenIfTheClusterNeverRecovers(t *testing.T) {
	test := new(bench).start(Options{Duration: time.Hour, StopAtFinding: true})
	const neverWritten = -1
	for test.Workload.Invoke(0).F != Read {
		test.Workload.Complete(0, Reply{Type: edn.Fail})
	}
	test.Workload.Complete(0, Reply{Type: edn.OK, Value: neverWritten})
	for range 2 << Lanes * maxOpsPerKey {
		test.Workload.Invoke(0)
		test.Workload.Complete(0, Reply{Type: edn.Fail})
	}
	if !test.Stopped() {
		t.Error("the bad read was not found")
	}
}
