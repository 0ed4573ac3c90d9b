package target

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"qnemesis/edn"
	"qnemesis/internal/finding/explain"
	"qnemesis/internal/protocol"
)

// maxCheckerSteps is the checker's timeout. It counts steps of the model, not
// seconds, so that a seed's verdict doesn't depend on the machine.
const maxCheckerSteps = 2_000_000

// call is a client op from invocation to completion. A read's Value is what it saw.
type call struct {
	Request
	process            int64
	outcome            edn.OpType
	invoked, completed int64 // positions in the history
	began, ended       time.Duration
}

// value prints the op's value as Knossos's cas-register takes it.
func (c *call) value() string {
	switch {
	case c.F == CAS:
		return fmt.Sprintf("[%d %d]", c.Old, c.Value)
	case c.F == Read && c.outcome != edn.OK:
		return "nil"
	}
	return strconv.Itoa(c.Value)
}

// linearizable has Porcupine judge one key's calls, none of which failed.
func linearizable(calls []call, maxSteps int) Validity {
	ops := make([]porcupine.Operation, 0, len(calls))
	for i := range calls {
		c := &calls[i]
		switch {
		case c.outcome == edn.OK:
			ops = append(ops, porcupine.Operation{Input: c, Call: c.invoked, Return: c.completed})
		case needed(calls, c.Value):
			ops = append(ops, porcupine.Operation{Input: c, Call: c.invoked, Return: math.MaxInt64})
		}
	}
	steps, initial := 0, &call{}
	// A state is the call that last wrote, which costs no allocation.
	model := porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, input, _ any) (bool, any) {
			steps++
			legal, next := step(state.(*call), input.(*call))
			return legal && steps <= maxSteps, next
		},
	}
	switch {
	case porcupine.CheckOperations(model, ops):
		return Valid
	case steps > maxSteps:
		return Unknown
	}
	return Invalid
}

// needed reports whether any call depends on a value. An indeterminate write
// that none depends on may be taken not to have happened.
func needed(calls []call, value int) bool {
	return slices.ContainsFunc(calls, func(c call) bool {
		return c.F == Read && c.Value == value || c.F == CAS && c.Old == value
	})
}

func step(written, c *call) (legal bool, next *call) {
	switch {
	case c.F == Read:
		return c.Value == written.Value, written
	case c.F == CAS && c.Old != written.Value:
		return c.outcome == edn.Info, written
	}
	return true, c
}

// firstUnexplained returns the call whose completion made a history illegal.
// The calls are in their order of completion.
func firstUnexplained(calls []call) call {
	return calls[sort.Search(len(calls)-1, func(last int) bool {
		known := slices.Clone(calls[:last+1])
		for _, c := range calls[last+1:] {
			if c.F != Read && c.invoked < calls[last].completed {
				c.outcome = edn.Info
				known = append(known, c)
			}
		}
		return linearizable(known, maxCheckerSteps) == Invalid
	})]
}

// describe lists a key's calls, as the evidence of a finding.
func describe(calls []call, culprit call) string {
	var out strings.Builder
	fmt.Fprintf(&out, "not linearizable: key %d, which starts at %d", culprit.Key, Missing)
	byInvocation := func(a, b call) int { return cmp.Compare(a.invoked, b.invoked) }
	for _, c := range slices.SortedFunc(slices.Values(calls), byInvocation) {
		fmt.Fprintf(&out, "\n%9.3fs to %.3fs  process %-4d %-4s %-5s %s",
			c.began.Seconds(), c.ended.Seconds(), c.process, c.outcome, c.F, c.value())
		if c == culprit {
			out.WriteString("  <- no order explains this")
		}
	}
	return out.String()
}

// groundsOf gives the culprit, and the last change that was acknowledged before it began.
func groundsOf(calls []call, culprit call) *protocol.Grounds {
	ops := []edn.Value{culprit.form()}
	for _, c := range calls {
		if c.F != Read && c.outcome == edn.OK && c.completed < culprit.invoked {
			ops = []edn.Value{c.form(), culprit.form()}
		}
	}
	return &protocol.Grounds{Anomaly: explain.NotLinearizable, Example: culprit.form(), Key: edn.Int(int64(culprit.Key)), Ops: ops}
}

func (c *call) form() edn.Value {
	form, _ := edn.Parse(fmt.Appendf(nil, "{:process %d :type :%v :f :%v :value %s :invoked %d :time %d}", c.process, c.outcome, c.F, c.value(), c.began, c.ended))
	return form
}
