// Package etcd runs the register workload against a real etcd cluster in the
// lab, with kills, pauses and partitions. It needs root, etcd and iptables,
// but no Jepsen.
package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"qnemesis/internal/agent/symbols"
	"qnemesis/internal/lab"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// The values of Config.Bug.
const (
	NoBug = "none"
	// StaleReads asks for serializable reads, which a member answers from its
	// own state. They aren't linearizable, so this is the positive control.
	StaleReads = "stale-reads"
)

const (
	defaultNodes   = 5
	maxNodes       = 9
	clientsPerNode = 2
	// meanPause is between a client's ops, and errorPause is added after an error.
	meanPause  = 50 * time.Millisecond
	errorPause = 100 * time.Millisecond
)

// Config describes a run.
type Config struct {
	target.Options
	// Bug is NoBug or StaleReads. Empty is NoBug.
	Bug string
	// Nodes is the size of the cluster; 0 is five.
	Nodes int
	// LogDir receives each member's log, as n1.log and so on. With "", they are discarded.
	LogDir string
	// Agent is the qnemesis executable, to run as each host's agent. With "", the chooser sees only the history.
	Agent string
	// Functions are patterns for what the agents probe, in place of DefaultFunctions.
	Functions []string
}

// Validate reports what is wrong with the configuration.
func (c Config) Validate() error {
	if bug := c.bug(); bug != NoBug && bug != StaleReads {
		return fmt.Errorf("etcd has no bug %q: choose %s or %s", bug, NoBug, StaleReads)
	}
	if c.Nodes < 0 || c.Nodes > maxNodes {
		return fmt.Errorf("an etcd cluster has 1 to %d nodes, not %d", maxNodes, c.Nodes)
	}
	if len(c.Functions) > 0 && c.Agent == "" {
		return errors.New("only the agent can probe functions")
	}
	_, badPattern := symbols.Compile(c.Functions)
	return errors.Join(badPattern, c.Options.Validate())
}

func (c Config) bug() string { return cmp.Or(c.Bug, NoBug) }

func (c Config) nodes() int { return cmp.Or(c.Nodes, defaultNodes) }

// Setup describes the run to its chooser.
func (c Config) Setup() nemesis.Setup {
	setup := c.Options.Setup("etcd "+c.bug(), lab.Names(c.nodes()), clientsPerNode*c.nodes())
	setup.Triggers, setup.After = c.Agent != "", c.Agent != ""
	return setup
}

// Run starts a cluster, tests it with the chooser's faults, and throws it away.
// If it is cancelled or fails midway, it still writes and checks the history so
// far, and returns that result with the error.
func Run(ctx context.Context, config Config, chooser target.Chooser) (target.Result, error) {
	if err := config.Validate(); err != nil {
		return target.Result{}, err
	}
	cluster, err := startCluster(ctx, config)
	if err != nil {
		return target.Result{}, err
	}
	result, err := runOn(ctx, cluster, config, chooser)
	return result, errors.Join(err, cluster.close())
}

type run struct {
	*target.Test
	cluster *cluster
	gateway *gateway
	clock   target.Clock
	// end stops the clients and the nemesis.
	end context.CancelFunc
}

func runOn(parent context.Context, c *cluster, config Config, chooser target.Chooser) (target.Result, error) {
	ctx, end := context.WithCancel(parent)
	defer end()
	r := &run{cluster: c, end: end, gateway: newGateway(chooser, c.hasCrashed)}
	stopAgents, err := c.startAgents(config, r.gateway)
	if err != nil {
		return target.Result{}, err
	}
	setup := config.Setup()
	r.clock = r.gateway.begin()
	r.Test = target.NewTest(config.Options, setup, r.clock, r.gateway, c)

	var threads errgroup.Group
	for thread := range setup.Concurrency {
		threads.Go(func() error { r.client(ctx, thread, config.Seed); return nil })
	}
	threads.Go(func() error { r.watchCrashes(ctx); return nil })
	threads.Go(func() error { defer end(); return r.nemesis(ctx) })
	err = threads.Wait()

	// Once the members are killed, every crash there was has been noticed.
	err = errors.Join(err, c.killAll(), stopAgents())
	r.recordCrashes()
	result, finishErr := r.Finish()
	return result, errors.Join(parent.Err(), err, finishErr)
}

func (r *run) client(ctx context.Context, thread int, seed int64) {
	member := r.cluster.members[thread%len(r.cluster.members)]
	random := target.Rand(seed, fmt.Sprint("client ", thread))
	for sleep(ctx, time.Duration(random.Int64N(int64(2*meanPause)))) {
		reply := member.client.apply(ctx, r.Workload.Invoke(thread))
		r.Workload.Complete(thread, reply)
		if r.Stopped() {
			r.end()
		}
		if reply.Error != "" {
			sleep(ctx, errorPause)
		}
	}
}

// nemesis gives up at a fault that can't be carried out: the lab is broken,
// and a run without its faults must not pass for a valid one.
func (r *run) nemesis(ctx context.Context) error {
	for ctx.Err() == nil {
		turn, err := r.Driver.Next()
		r.gateway.armed.Set(r.Driver.Triggers())
		switch {
		case err != nil:
			return err
		case turn.Done:
			sleep(ctx, target.Recovery)
			return nil
		case turn.Action == nil:
			r.gateway.awaitStrike(ctx, turn.Wake-r.clock())
		default:
			if turn.Action.Trigger == nil {
				r.gateway.armed.AwaitArming()
			}
			err := r.cluster.carryOut(turn.Action)
			r.Driver.Complete(turn.Action, err)
			if err != nil {
				return fmt.Errorf("nemesis op :%s: %w", turn.Action.F, err)
			}
		}
	}
	return nil
}

func (r *run) watchCrashes(ctx context.Context) {
	for {
		select {
		case <-r.cluster.crashes.arrived:
			r.recordCrashes()
		case <-ctx.Done():
			return
		}
	}
}

func (r *run) recordCrashes() {
	for _, crash := range r.cluster.crashes.take() {
		r.Crashed(crash.node, crash.evidence)
	}
	if r.Stopped() {
		r.end()
	}
}

// sleep says whether the run is still going.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
