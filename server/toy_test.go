package server_test

import (
	"cmp"
	"regexp"
	"slices"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
	"qnemesis/server"
)

// tick is how often a toy's client and agents speak.
const tick = 250 * time.Millisecond

var toyNodes = []string{"n1", "n2", "n3"}

// toy plays a Jepsen test of a scripted system to the real server, in virtual time.
type toy struct {
	// setup, offers and verdict are EDN. The setup lacks only its braces, name and nodes.
	setup, offers, verdict string
	length                 time.Duration
	// offersOnce withdraws the offers after the first op.
	offersOnce bool
	// nemesis carries out an op, and returns its completion's value and how long it took.
	nemesis func(f string, value edn.Value) (result string, took time.Duration)
	// client gives the outcome of a :read or :write. After edn.Invoke the op is still in flight.
	client func(f string) edn.OpType
	// agent gives a node's events since the last tick, from agentFrom on.
	agent     func(node string) nemesis.Events
	agentFrom time.Duration

	now      time.Duration
	invoked  []edn.Op
	busy     *edn.Op
	inFlight string
}

func parsed[Document any](text string) (document Document) {
	must.Do(edn.EDN.Unmarshal([]byte(text), &document))
	return document
}

func always(result string) func(string, edn.Value) (string, time.Duration) {
	return func(string, edn.Value) (string, time.Duration) { return result, 0 }
}

func okIf(works bool) edn.OpType { return map[bool]edn.OpType{true: edn.OK, false: edn.Fail}[works] }

// last returns the nemesis's last invocation with an :f.
func (x *toy) last(f string) (op edn.Op, found bool) {
	for _, op := range slices.Backward(x.invoked) {
		if op.F == f {
			return op, true
		}
	}
	return op, false
}

// stands reports whether a fault has come since its healing.
func (x *toy) stands(fault, healing string) bool {
	harmed, found := x.last(fault)
	healed, _ := x.last(healing)
	return found && harmed.Time >= healed.Time
}

func (x *toy) count(f string) (n int64) {
	for _, op := range x.invoked {
		if op.F == f {
			n++
		}
	}
	return n
}

func (x *toy) play(t *testing.T) outcome {
	t.Helper()
	setup := parsed[nemesis.Setup]("{" + x.setup + "}")
	setup.Name, setup.Nodes, setup.Seed = "toy", toyNodes, 1
	s := open(t, server.Config{})
	run := must.Get(s.Start(t.Context(), setup))
	request := parsed[nemesis.Request]("{:offers [" + x.offers + "]}")
	for wake := time.Duration(0); x.now < cmp.Or(x.length, time.Minute); x.now += tick {
		ops := x.clientOps()
		if x.busy != nil && x.busy.Time <= x.now {
			ops, x.busy = append(ops, *x.busy), nil
		}
		must.Do(run.AddOps(t.Context(), nemesis.Unnumbered, ops))
		x.report(t, run)
		if x.offersOnce && len(x.invoked) > 0 {
			request.Offers = nil
		}
		if request.Time = x.now; x.now >= wake {
			decision := must.Get(run.Next(t.Context(), request))
			if wake = decision.WaitUntil; decision.Op != nil && x.busy == nil {
				must.Do(run.AddOps(t.Context(), nemesis.Unnumbered, []edn.Op{x.invoke(decision.Op)}))
			}
		}
	}
	return outcome{must.Get(run.Finish(t.Context(), parsed[nemesis.Verdict](cmp.Or(x.verdict, "{:valid? true}")))), t}
}

func (x *toy) clientOps() (ops []edn.Op) {
	if x.inFlight == "" {
		x.inFlight = []string{"read", "write"}[x.now/tick%2]
		ops = append(ops, edn.Op{Time: x.now, Type: edn.Invoke, F: x.inFlight})
	}
	completion := edn.Op{Time: x.now, Type: edn.OK, F: x.inFlight}
	if x.client != nil {
		completion.Type = x.client(x.inFlight)
	}
	if completion.Type != edn.Invoke {
		ops, x.inFlight = append(ops, completion), ""
	}
	return ops
}

func (x *toy) report(t *testing.T, run *client.Run) {
	for _, node := range toyNodes {
		if x.agent != nil && x.now >= x.agentFrom {
			batch := x.agent(node)
			batch.Node, batch.Through = node, x.now
			must.Do(run.AddEvents(t.Context(), nemesis.Unnumbered, batch))
		}
	}
}

func (x *toy) invoke(chosen *nemesis.Op) edn.Op {
	op := edn.Op{Time: x.now, Type: edn.Info, Process: edn.Nemesis, F: chosen.F.Name(), Decision: chosen.Decision}
	if chosen.Value != nil {
		op.Value = *chosen.Value
	}
	x.invoked = append(x.invoked, op)
	result, took := "nil", time.Duration(0)
	if x.nemesis != nil {
		result, took = x.nemesis(op.F, op.Value)
	}
	completion := op
	completion.Value, completion.Time = parsed[edn.Value](result), x.now+max(took, tick)
	x.busy = &completion
	return op
}

// outcome is a toy's finished run.
type outcome struct {
	nemesis.Document
	t *testing.T
}

// is checks the verdict, that there is no finding, and that a warning matches the pattern or, if that is empty, that there is none.
func (o outcome) is(verdict, warning string) outcome {
	o.t.Helper()
	warned := slices.ContainsFunc(o.Warnings, regexp.MustCompile(warning).MatchString)
	if o.Verdict != verdict || len(o.Findings) > 0 || warned != (warning != "") {
		o.t.Errorf("got %s, %+v and %q; want %s and %q", o.Verdict, o.Findings, o.Warnings, verdict, warning)
	}
	return o
}

func (o outcome) counts(faults, ineffective int64) {
	o.t.Helper()
	if o.Faults != faults || o.Ineffective != ineffective {
		o.t.Errorf("%d faults landed and %d didn't; want %d and %d", o.Faults, o.Ineffective, faults, ineffective)
	}
}
