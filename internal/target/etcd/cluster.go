package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/lab"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

const (
	startTimeout = 2 * time.Minute
	startPoll    = 100 * time.Millisecond
	// snapshotCount makes a snapshot every few seconds. At etcd's default, a run would end before its first.
	snapshotCount = "500"
)

var programs = []lab.Program{{Name: "etcd", Package: "etcd-server"}, {Name: "iptables", Package: "iptables"}}

// cluster is etcd in a lab. Only the nemesis thread may change it.
type cluster struct {
	lab     *lab.Lab
	http    *http.Client
	members []*member
	crashes *crashQueue
	logDir  string
}

// startCluster returns when every member answers a linearizable read.
func startCluster(ctx context.Context, config Config) (*cluster, error) {
	hosts, err := lab.Start(ctx, lab.Config{Nodes: config.nodes(), Programs: programs})
	if err != nil {
		return nil, err
	}
	c := &cluster{lab: hosts, http: newHTTPClient(hosts.ControlAddr), crashes: newCrashQueue(), logDir: config.LogDir}
	for _, host := range hosts.Hosts {
		c.members = append(c.members, &member{
			host:    host,
			flags:   memberFlags(host, hosts.Hosts),
			client:  client{http: c.http, url: url(host, clientPort), serializable: config.Bug == StaleReads},
			crashes: c.crashes,
		})
	}
	// Healing first shows at once whether iptables works.
	err = each(c.members, func(m *member) error { return errors.Join(m.heal(), m.start()) })
	if err == nil {
		err = c.awaitReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting etcd: %w", err), c.close())
	}
	return c, nil
}

func (c *cluster) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := each(c.members, func(m *member) error { return m.client.ready(ctx) })
		if crashes := c.crashes.take(); len(crashes) > 0 {
			return errors.New(crashes[0].evidence)
		}
		if err == nil {
			return nil
		}
		if !sleep(ctx, startPoll) {
			return errors.Join(ctx.Err(), err)
		}
	}
}

// each acts on members all at once, as Jepsen does.
func each(members []*member, act func(*member) error) error {
	errs := make([]error, len(members))
	var group sync.WaitGroup
	for i, m := range members {
		group.Go(func() { errs[i] = act(m) })
	}
	group.Wait()
	return errors.Join(errs...)
}

func (c *cluster) carryOut(action *target.Action) error {
	targets := slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !slices.Contains(action.Nodes, m.host.Name) })
	switch action.F {
	case target.Kill:
		return each(targets, (*member).kill)
	case target.Start:
		return each(targets, (*member).start)
	case target.Pause:
		return each(targets, (*member).pause)
	case target.Resume:
		return each(targets, (*member).resume)
	case target.StartPartition:
		return each(c.members, func(m *member) error { return m.drop(action.Grudge[m.host.Name]) })
	case target.StopPartition:
		return each(c.members, (*member).heal)
	}
	return errors.New("the etcd target can't do that")
}

// Primaries asks each member whether it leads. One that doesn't answer doesn't.
func (c *cluster) Primaries() []string {
	leads := make([]bool, len(c.members))
	var group sync.WaitGroup
	for i, m := range c.members {
		if !m.paused {
			group.Go(func() { leads[i] = m.client.leads(context.Background()) })
		}
	}
	group.Wait()
	var primaries []string
	for i, m := range c.members {
		if leads[i] {
			primaries = append(primaries, m.host.Name)
		}
	}
	return primaries
}

// Offers is empty: the membership is fixed.
func (c *cluster) Offers() []nemesis.Offer { return nil }

// FlushEvents has nothing to send: the agents send their own.
func (c *cluster) FlushEvents(time.Duration) error { return nil }

func (c *cluster) hasCrashed(node string) bool {
	return slices.ContainsFunc(c.members, func(m *member) bool { return m.host.Name == node && m.crashed.Load() })
}

func (c *cluster) killAll() error { return each(c.members, (*member).kill) }

func (c *cluster) close() error {
	err := c.killAll()
	c.http.CloseIdleConnections()
	if c.logDir != "" {
		err = errors.Join(err, each(c.members, func(m *member) error { return m.saveLog(c.logDir) }))
	}
	return errors.Join(err, c.lab.Close())
}

func url(host *lab.Host, port int) string { return fmt.Sprintf("http://%s:%d", host.Addr, port) }

func memberFlags(host *lab.Host, all []*lab.Host) []string {
	var peers []string
	for _, peer := range all {
		peers = append(peers, peer.Name+"="+url(peer, peerPort))
	}
	return []string{
		"--name", host.Name,
		"--data-dir", dataDir,
		"--listen-client-urls", url(host, clientPort),
		"--advertise-client-urls", url(host, clientPort),
		"--listen-peer-urls", url(host, peerPort),
		"--initial-advertise-peer-urls", url(host, peerPort),
		"--initial-cluster", strings.Join(peers, ","),
		"--logger", "zap",
		"--snapshot-count", snapshotCount,
	}
}
