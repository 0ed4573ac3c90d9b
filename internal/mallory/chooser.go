package mallory

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

const (
	pending = ":pending"
	// nudge does nothing, but it has a time, and Jepsen's time limit looks only
	// at ops: once the clients are done, it would wait on :pending for ever.
	nudge = "{:type :sleep, :value 0}"

	// A test's :dispatch may turn an op down without a word. One that is given
	// out for this long, and this many times, is declined.
	patience      = time.Second
	patiencePolls = 20
)

// chooser stands between the fork, which polls at every turn of its
// interpreter, and the engine, which journals every request.
type chooser struct {
	menu *menu
	// due holds the resets that each custom package is owed.
	due        [][]nemesis.Offer
	quietUntil time.Duration

	proposed   *nemesis.Op
	proposedAt time.Duration
	polls      int
}

func newChooser(menu *menu) *chooser {
	return &chooser{menu: menu, due: make([][]nemesis.Offer, len(menu.custom))}
}

func (t *test) poll(form url.Values) (string, error) {
	if t.chooser == nil {
		return "", errors.New("the test asks for faults, but it sent no /nemesis/setup before /test/start")
	}
	now, free, err := readContext(form)
	if err != nil || !free {
		return pending, err
	}
	reply, err := t.chooser.choose(now, func(request nemesis.Request) (nemesis.Decision, error) { return t.runs.Next(t.run, request) })
	if err != nil {
		// The test goes on, so that it heals and is checked.
		t.warn("a fault could not be chosen: " + err.Error())
	}
	return reply, nil
}

// readContext returns the test's time, and whether its nemesis is free.
func readContext(form url.Values) (now time.Duration, free bool, err error) {
	context, err := readField(form, "ctx")
	if err != nil {
		return 0, false, err
	}
	nanoseconds, err := strconv.ParseInt(get(context, "time").String(), 10, 64)
	if err != nil || nanoseconds < 0 {
		return 0, false, errors.New("the field ctx has no :time")
	}
	isNemesis := func(thread edn.Value) bool { return thread.Name() == "nemesis" }
	return time.Duration(nanoseconds), slices.ContainsFunc(get(context, "free-threads").Items, isNemesis), nil
}

// choose has a reply for the test even when next fails.
func (c *chooser) choose(now time.Duration, next func(nemesis.Request) (nemesis.Decision, error)) (string, error) {
	if now < c.quietUntil {
		return pending, nil
	}
	request := nemesis.Request{Time: now}
	if c.proposed != nil {
		if c.polls++; c.polls < patiencePolls || now-c.proposedAt < patience {
			return c.print(c.proposed), nil
		}
		request.Declined = c.proposed.Decision
	}
	request.Offers = c.offers()
	decision, err := next(request)
	if err != nil {
		c.quietUntil = now + patience
		return nudge, err
	}
	c.proposed, c.proposedAt, c.polls, c.quietUntil = decision.Op, now, 0, decision.WaitUntil
	switch {
	case request.Declined != 0, len(c.menu.faults)+len(c.menu.custom) == 0:
		return nudge, nil
	case c.proposed == nil:
		return pending, nil
	}
	return c.print(c.proposed), nil
}

func (c *chooser) offers() (offers []nemesis.Offer) {
	for i, pkg := range c.menu.custom {
		if len(c.due[i]) == 0 {
			offers = append(offers, pkg.faults...)
		} else {
			// A final generator's order may matter.
			offers = append(offers, c.due[i][0])
		}
	}
	return offers
}

func (c *chooser) print(op *nemesis.Op) string {
	var value edn.Value
	if op.Value != nil {
		value = *op.Value
	}
	if slices.Contains(c.menu.dispatched, op.F.Name()) {
		return fmt.Sprintf("{:must-dispatch true, :f %v, :value %v}", op.F, value)
	}
	return fmt.Sprintf("{:type :info, :f %v, :value %v}", op.F, value)
}

// invoked returns the decision that an op carries out, or 0. It goes by :f,
// since :dispatch makes a new op, and may choose its value.
func (c *chooser) invoked(f string) (decision int64) {
	if c.proposed != nil && c.proposed.F.Name() == f {
		decision = c.proposed.Decision
	}
	c.proposed, c.quietUntil = nil, 0
	return decision
}

func (c *chooser) completed(op edn.Op) {
	c.quietUntil = 0
	for i, pkg := range c.menu.custom {
		if slices.ContainsFunc(pkg.faults, named(op.F)) {
			// A fault that failed may have half happened.
			c.due[i] = slices.Clone(pkg.resets)
		} else if reset := slices.IndexFunc(c.due[i], named(op.F)); reset >= 0 && !op.Errored && op.Type != edn.Fail {
			c.due[i] = slices.Delete(c.due[i], reset, reset+1)
		}
	}
}
