package etcd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"time"

	"qnemesis/internal/agent"
	"qnemesis/internal/lab"
)

// DefaultFunctions are those that show elections, snapshots and restarts.
var DefaultFunctions = []string{"raft.(*raft).become*", "raft.(*raft).handleSnapshot", "snap.(*Snapshotter).save", "etcdserver.restartNode"}

const agentPIDFile = "/run/qnemesis-agent.pid"

// startAgents starts an agent on each host, if the config has one. They have sent their last events when stop returns.
func (c *cluster) startAgents(config Config, g *gateway) (stop func() error, err error) {
	if config.Agent == "" {
		return func() error { return nil }, nil
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(c.lab.ControlAddr, 0).String())
	if err != nil {
		return nil, fmt.Errorf("listening for the agents: %w", err)
	}
	server := &http.Server{Handler: g.routes(), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // the agents say so if it fails
	stop = func() error {
		return errors.Join(each(c.members, func(m *member) error { return m.runAgent(config.Agent, nil, "stop") }), server.Close())
	}
	shared := agent.Config{
		Server: listener.Addr().String(), Token: g.token, Run: gatewayRun, Nodes: lab.Names(len(c.members)),
		Logs: []string{logFile}, Packets: true, Process: "etcd",
		Binaries: []string{lab.Command("etcd").Path}, Functions: config.Functions,
	}
	if len(shared.Functions) == 0 {
		shared.Functions = DefaultFunctions
	}
	if err := each(c.members, func(m *member) error { return m.startAgent(config.Agent, shared) }); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the agents: %w", err), stop())
	}
	return stop, nil
}

func (m *member) startAgent(program string, config agent.Config) error {
	config.Node = m.host.Name
	text, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return m.runAgent(program, text, "--detach", "--config", "-")
}

func (m *member) runAgent(program string, input []byte, args ...string) error {
	cmd := exec.Command(program, append(append([]string{"agent"}, args...), "--pid-file", agentPIDFile)...)
	cmd.Stdin = bytes.NewReader(input)
	_, err := m.host.Run(cmd)
	return err
}
