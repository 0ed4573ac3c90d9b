package mallory

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/sirupsen/logrus"

	"qnemesis/edn"
)

const maxWarnings = 20

// test is one Jepsen test, from /test/start to its verdict.
type test struct {
	run   string
	runs  Runs
	log   logrus.FieldLogger
	store string
	// chooser is nil when the test has a generator of its own.
	chooser *chooser
	network network

	warnings     []string
	lostOps      int
	historyWhole bool
}

func newTest(b *Bridge, run string, nodes []string, store string, menu *menu) *test {
	t := &test{run: run, runs: b.runs, log: b.config.Log.WithField("run", run), store: store, network: newNetwork(b.wall, nodes)}
	if menu != nil {
		t.chooser = newChooser(menu)
		for _, warning := range menu.warnings {
			t.warn(warning)
		}
	}
	return t
}

func (t *test) warn(warning string) {
	if len(t.warnings) < maxWarnings && !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
		t.log.Warn(warning)
	}
}

func (t *test) noteHistoryWhole(url.Values) error {
	t.historyWhole = true
	return nil
}

func (t *test) invoked(form url.Values) error {
	return t.record(form, func(op *edn.Op) {
		if t.chooser != nil {
			op.Decision = t.chooser.invoked(op.F)
		}
	})
}

func (t *test) completed(form url.Values) error {
	return t.record(form, func(op *edn.Op) {
		// The fork reports success whatever the firewall said. The op's calls
		// to it may overtake its invocation, but never its completion.
		op.Errored = t.network.settleOp() || op.Errored
		if t.chooser != nil {
			t.chooser.completed(*op)
		}
	})
}

// record adds an op to the history, after amend has seen it if it is the nemesis's.
func (t *test) record(form url.Values, amend func(*edn.Op)) error {
	op, err := readOp(form)
	if errors.Is(err, errNotHistory) {
		return nil
	}
	if err == nil {
		if op.Process == edn.Nemesis {
			amend(&op)
		}
		err = t.runs.AddOp(t.run, op)
	}
	if err != nil {
		t.lostOps++
	}
	return err
}

var errNotHistory = errors.New("sleeps and logs are no part of a history")

func readOp(form url.Values) (edn.Op, error) {
	ops, err := edn.ParseOps([]byte(form.Get("op")), edn.EDN)
	if err == nil && len(ops) == 1 {
		return ops[0], nil
	}
	if err == nil {
		return edn.Op{}, fmt.Errorf("the field op holds %d ops, not one", len(ops))
	}
	if event, err := readField(form, "op"); err == nil && slices.Contains([]string{"sleep", "log"}, get(event, "type").Name()) {
		return edn.Op{}, errNotHistory
	}
	return edn.Op{}, fmt.Errorf("the field op: %w", err)
}
