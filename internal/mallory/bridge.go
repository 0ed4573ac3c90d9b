// Package mallory lets a test written for Mallory's fork of Jepsen be an ordinary run.
//
// The fork posts forms, names no run, ignores status codes and never sends its
// verdict. So a Bridge follows one test at a time, and puts whatever went wrong
// into the run's warnings. The fork passes replies to Clojure's read-string,
// which can evaluate code, so they hold nothing but plain data.
package mallory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"qnemesis/edn"
	"qnemesis/internal/firewall"
	"qnemesis/nemesis"
)

// Runs is the server's run API.
type Runs interface {
	Start(nemesis.Setup) (id string, err error)
	AddOp(id string, op edn.Op) error
	Next(id string, request nemesis.Request) (nemesis.Decision, error)
	Finish(id string, verdict nemesis.Verdict) error
}

// Config is what the fork has no way to say.
type Config struct {
	Strategy nemesis.Strategy
	// Seed is the first test's; each later test has the next.
	Seed int64
	// Firewall lets the firewall routes drop packets.
	Firewall bool
	Log      logrus.FieldLogger
}

// Bridge is safe for concurrent use. It must be closed.
type Bridge struct {
	config Config
	runs   Runs

	mu        sync.Mutex
	wall      *firewall.Firewall
	announced announcements
	current   *test
	// absence says why there is no current test.
	absence error
	// verdict is the wait for the last test's checker.
	verdict *verdictWait
}

var errNoTest = errors.New("no test is running: /test/start comes first, and a test can't outlive the server")

// New returns a Bridge that has no test yet.
func New(runs Runs, config Config) (b *Bridge, err error) {
	config.Strategy = cmp.Or(config.Strategy, nemesis.Adaptive)
	if choosers := slices.DeleteFunc(nemesis.Strategies(), nemesis.Strategy.Watches); !slices.Contains(choosers, config.Strategy) {
		return nil, fmt.Errorf("the strategy for Mallory's tests is %q; it must be one of %v", config.Strategy, choosers)
	}
	b = &Bridge{config: config, runs: runs, absence: errNoTest}
	if config.Firewall {
		b.wall, err = firewall.Open()
	}
	return b, err
}

// Close finishes the runs that are left, and removes the firewall.
func (b *Bridge) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.abandon("the server stopped")
	if b.wall == nil {
		return nil
	}
	return b.wall.Close()
}

// PollPath is the one route whose reply the fork reads.
const PollPath = "/nemesis/op"

// MediaType is that of every reply: the fork's HTTP client makes a string only of text.
const MediaType = "text/plain; charset=utf-8"

// AbortPrefix must go before an error that answers PollPath. The fork would
// take a bare error for an op, whereas an unknown tag stops the test.
const AbortPrefix = "#qnemesis/refused--see-the-server-log "

type route func(*Bridge, url.Values) (reply string, err error)

var routes = map[string]route{
	"/nemesis/setup":         silent((*Bridge).announce),
	"/test/start":            silent((*Bridge).start),
	"/test/start_time":       during(ignore),
	"/test/before_tear_down": during((*test).noteHistoryWhole),
	"/test/end":              silent((*Bridge).end),
	"/client/invoke":         during((*test).invoked),
	"/client/complete":       during((*test).completed),
	"/nemesis/update":        during(ignore), // The same ops come to /client/*.
	PollPath:                 (*Bridge).poll,
	"/firewall/drop":         during((*test).drop),
	"/firewall/enact":        during((*test).enact),
	"/firewall/heal":         during((*test).heal),
}

// Paths lists the routes, all of which take a POST.
func Paths() []string { return slices.Sorted(maps.Keys(routes)) }

// Serves reports whether path is among Paths.
func Serves(path string) bool { return routes[path] != nil }

// Serve answers a form that was posted to one of Paths.
func (b *Bridge) Serve(path string, form url.Values) (reply string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return routes[path](b, form)
}

func silent(serve func(*Bridge, url.Values) error) route {
	return func(b *Bridge, form url.Values) (string, error) { return "", serve(b, form) }
}

func during(serve func(*test, url.Values) error) route {
	return silent(func(b *Bridge, form url.Values) error {
		if b.current == nil {
			return b.absence
		}
		return serve(b.current, form)
	})
}

func ignore(*test, url.Values) error { return nil }

func (b *Bridge) poll(form url.Values) (string, error) {
	if b.current == nil {
		return "", b.absence
	}
	return b.current.poll(form)
}

func (b *Bridge) announce(form url.Values) error {
	menu, err := readMenu(form)
	b.announced.add(menu, err, time.Now())
	return err
}

func (b *Bridge) start(form url.Values) error {
	nodes, err := readNodes(form)
	if err != nil {
		return err
	}
	b.abandon("another test started")
	if b.current, err = b.newTest(nodes, form.Get("store_path")); err != nil {
		b.absence = fmt.Errorf("the test could not start: %w", err)
	}
	return err
}

func (b *Bridge) newTest(nodes []string, store string) (*test, error) {
	menu, err := b.announced.take()
	if err != nil {
		return nil, err
	}
	setup := nemesis.Setup{Name: nameIn(store), Nodes: nodes, Strategy: b.config.Strategy, Seed: b.config.Seed}
	if menu == nil {
		setup.Strategy, setup.Faults = nemesis.Jepsen, stockFaults()
	} else {
		setup.Faults, setup.Healing = menu.faults, menu.healing()
	}
	id, err := b.runs.Start(setup)
	if err != nil {
		return nil, err
	}
	b.config.Seed++
	return newTest(b, id, nodes, store, menu), nil
}

func (b *Bridge) end(url.Values) error {
	if b.current == nil {
		return b.absence
	}
	b.verdict = b.release().awaitVerdict()
	return nil
}

// release ends the current test's hold on the routes and the firewall.
func (b *Bridge) release() *test {
	t := b.current
	b.current, b.absence = nil, errNoTest
	t.closeNetwork()
	return t
}

func (b *Bridge) abandon(why string) {
	if b.verdict != nil {
		b.verdict.stop()
		b.verdict = nil
	}
	if b.current != nil {
		b.release().finish(unknown, "abandoned: "+why+" before this test ended")
	}
}

// nameIn returns the test's name, since Jepsen stores it in store/NAME/TIME.
func nameIn(store string) string {
	if name := path.Base(path.Dir(path.Clean(store))); name != "." && name != "/" {
		return name
	}
	return "mallory"
}

func readNodes(form url.Values) (nodes []string, err error) {
	list, err := readField(form, "nodes")
	if err != nil {
		return nil, err
	}
	for _, node := range list.Items {
		nodes = append(nodes, node.Name())
	}
	if len(nodes) == 0 {
		return nil, errors.New("the field nodes is not a list of nodes")
	}
	return nodes, nil
}

func readField(form url.Values, name string) (edn.Value, error) {
	if !form.Has(name) {
		return edn.Value{}, fmt.Errorf("the form has no field %s", name)
	}
	value, err := edn.Parse([]byte(form.Get(name)))
	if err != nil {
		return value, fmt.Errorf("the field %s: %w", name, err)
	}
	return value, nil
}

// get returns what a map holds under name, or nil.
func get(m edn.Value, name string) edn.Value {
	value, _ := m.Get(name)
	return value
}
