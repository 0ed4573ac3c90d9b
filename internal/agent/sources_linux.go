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

func openSources(ctx context.Context, config *Config, watchdog []string, sink observe.Sink) (sources, error) {
	rules, badRule := crashes.NewRules(config.CrashPatterns, config.Silence)
	query, badPattern := config.Query()
	if err := errors.Join(badRule, badPattern); err != nil {
		return sources{}, err
	}
	opened := sources{names: []string{}}
	add := func(name string, s source, refusal error) {
		if refusal != nil {
			sink.Problem("%s: refused: %v", name, refusal)
		} else {
			opened.names, opened.all = append(opened.names, name), append(opened.all, s)
		}
	}
	detector := crashes.NewDetector(rules, sink)
	catchUp := func() {}
	if len(config.Logs) > 0 {
		follower := logs.Follow(config.Logs, logs.NewMiner(nodeNames(config)), detector.Line, sink)
		catchUp = follower.CatchUp
		add("logs", logSource{follower, detector}, nil)
	}
	if config.Process != "" {
		watcher, err := crashes.Watch(config.Process, func(summary string) {
			catchUp() // its last words belong in the excerpt, and before the exit
			detector.Exit(observe.Now(), summary)
		}, func(pid int) bool { return opened.freezer != nil && opened.freezer.Holds(pid) }, sink)
		if add("process", watcher, err); err == nil {
			opened.witness = watcher
		}
	}
	if config.Packets {
		capture, err := packets.Open(peerAddresses(ctx, config, sink), sink)
		add("packets", capture, err)
	}
	if len(config.Binaries) > 0 {
		functions, err := probes.Open(probes.Config{
			Binaries: config.Binaries, Query: query, MaxRate: cmp.Or(config.MaxRate, probes.DefaultMaxRate), Watchdog: watchdog,
		}, sink)
		if add("functions", functions, err); err == nil {
			opened.freezer = functions
		}
	}
	if config.Socket != "" {
		server, err := socket.Listen(config.Socket, sink)
		add("socket", server, err)
	}
	return opened, nil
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
