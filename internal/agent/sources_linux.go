package agent

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"

	"qnemesis/internal/agent/crashes"
	"qnemesis/internal/agent/logs"
	"qnemesis/internal/agent/observe"
	"qnemesis/internal/agent/packets"
	"qnemesis/internal/agent/probes"
	"qnemesis/internal/agent/socket"
)

// Watchdog is the life of the process that releases a freeze if its agent can't.
func Watchdog() error { return probes.Watchdog() }

// opener starts sources, and names those that are refused.
type opener struct {
	sources
	config *Config
	sink   observe.Sink
	// hooks gather what the other sources need of the process's watcher, and give it.
	hooks crashes.Hooks
}

func openSources(ctx context.Context, config *Config, watchdog []string, sink observe.Sink) (sources, error) {
	rules, badRule := crashes.NewRules(config.CrashPatterns, config.Silence)
	query, badPattern := config.Query()
	if err := errors.Join(badRule, badPattern); err != nil {
		return sources{}, err
	}
	o := &opener{sources: sources{names: []string{}}, config: config, sink: sink}
	o.openLogs(crashes.NewDetector(rules, sink))
	o.openProbes(probes.Config{
		Binaries: config.Binaries, Query: query, MaxRate: cmp.Or(config.MaxRate, probes.DefaultMaxRate), Watchdog: watchdog,
	})
	if config.Process != "" {
		watcher, err := crashes.Watch(config.Process, o.hooks, sink)
		if o.add("process", watcher, err); err == nil {
			o.witness = watcher
		}
	}
	if config.Packets {
		capture, err := packets.Open(peerAddresses(ctx, config, sink), sink)
		o.add("packets", capture, err)
	}
	if config.Socket != "" {
		server, err := socket.Listen(config.Socket, sink)
		o.add("socket", server, err)
	}
	return o.sources, nil
}

func (o *opener) add(name string, s source, refusal error) {
	if o.name(name, refusal); refusal == nil {
		o.all = append(o.all, s)
	}
}

func (o *opener) name(name string, refusal error) {
	if refusal != nil {
		o.sink.Problem("%s: refused: %v", name, refusal)
	} else {
		o.names = append(o.names, name)
	}
}

func (o *opener) openLogs(detector *crashes.Detector) {
	catchUp := func() {}
	if len(o.config.Logs) > 0 {
		follower := logs.Follow(o.config.Logs, logs.NewMiner(nodeNames(o.config)), detector.Line, o.sink)
		catchUp = follower.CatchUp
		o.add("logs", logSource{follower, detector}, nil)
	}
	o.hooks.Died = func(summary string) {
		catchUp() // its last words belong in the excerpt, and before the exit
		detector.Exit(observe.Now(), summary)
	}
}

// openProbes starts functions and files, which share their freezes.
func (o *opener) openProbes(config probes.Config) {
	o.hooks.Started, o.hooks.Frozen = func(string) {}, func(int) bool { return false }
	functions, files := len(config.Binaries) > 0, unlessFalse(o.config.Files) && o.config.Process != ""
	if !functions && !files {
		return
	}
	opened, err := probes.Open(config, o.sink)
	if functions {
		o.name("functions", err)
	}
	if err != nil {
		if files {
			o.name("files", err)
		}
		return
	}
	if files {
		o.name("files", opened.WatchFiles())
		opened.AddProgram(o.config.Process) // so that even its first process counts from the start
	}
	o.all, o.freezer = append(o.all, opened), opened
	o.hooks.Started, o.hooks.Frozen = opened.AddProgram, opened.Holds
}

// logSource ends by reporting the crash that was being logged, if any.
type logSource struct {
	*logs.Follower
	detector *crashes.Detector
}

func (s logSource) Run(ctx context.Context) {
	s.Follower.Run(ctx)
	s.detector.Flush()
}

func nodeNames(config *Config) []string {
	names := []string{config.Node}
	for _, node := range config.Nodes {
		name, _, _ := strings.Cut(node, "=")
		names = append(names, name)
	}
	return names
}

func peerAddresses(ctx context.Context, config *Config, sink observe.Sink) map[netip.Addr]string {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	peers := map[netip.Addr]string{}
	for _, node := range config.Nodes {
		name, host, _ := strings.Cut(node, "=")
		if name == config.Node {
			continue
		}
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", cmp.Or(host, name))
		if err != nil {
			sink.Problem("packets: none to or from %s are seen: %v", name, err)
		}
		for _, address := range addresses {
			if address.IsLoopback() {
				sink.Problem("packets: none to or from %s are seen: its address, %v, is this node's own", name, address.Unmap())
			} else {
				peers[address.Unmap().WithZone("")] = name
			}
		}
	}
	return peers
}
