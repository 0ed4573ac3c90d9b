package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/lab"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

const (
	hostProgram = "/usr/local/bin/qnemesis"
	hostPIDFile = "/run/qnemesis-agent.pid"
	etcdLog     = "/var/log/etcd.log"
)

var etcdFunctions = []string{"raft.(*raft).become*", "raft.(*raft).handleSnapshot", "snap.(*Snapshotter).save", "etcdserver.restartNode"}

// cluster is three members of the machine's own etcd, in a lab.
type cluster struct {
	*lab.Lab
	t       testing.TB
	etcd    string
	flags   []string
	members []*lab.Process
	grpc    *http.Client
}

func newCluster(t testing.TB, etcdFlags ...string) *cluster {
	testneed.Root(t)
	c := &cluster{t: t, etcd: testneed.Program(t, "etcd", "etcd-server"), flags: etcdFlags, members: make([]*lab.Process, 3)}
	program := must.Get(os.ReadFile(qnemesis()))
	c.Lab = must.Get(lab.Start(t.Context(), lab.Config{Nodes: 3}))
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	c.grpc = &http.Client{Transport: transport, Timeout: time.Second}
	t.Cleanup(func() { transport.CloseIdleConnections(); c.Close() })
	for _, host := range c.Hosts {
		must.Do(os.WriteFile(host.Path(hostProgram), program, 0o755))
	}
	return c
}

func (c *cluster) names() (names []string) {
	for _, host := range c.Hosts {
		names = append(names, host.Name)
	}
	return names
}

func (c *cluster) startMember(i int) {
	var peers []string
	for _, host := range c.Hosts {
		peers = append(peers, fmt.Sprintf("%s=http://%v:2380", host.Name, host.Addr))
	}
	host := c.Hosts[i]
	script := fmt.Sprintf("exec %s --name %s --data-dir /opt/data --logger zap --initial-cluster %s"+
		" --listen-peer-urls %[4]s:2380 --initial-advertise-peer-urls %[4]s:2380"+
		" --listen-client-urls %[4]s:2379 --advertise-client-urls %[4]s:2379 %s >>%s 2>&1",
		c.etcd, host.Name, strings.Join(peers, ","), "http://"+host.Addr.String(), strings.Join(c.flags, " "), etcdLog)
	c.members[i] = must.Get(host.Start(exec.Command("/bin/sh", "-c", script)))
}

func (c *cluster) start() {
	for i := range c.Hosts {
		c.startMember(i)
	}
	for _, host := range c.Hosts {
		observetest.Await(c.t, "etcd", func() bool { return c.put(c.t.Context(), host) })
	}
}

// startAgents starts an agent on each host, as the etcd target and the etcd suite do by default.
func (c *cluster) startAgents(s *stage) {
	config := must.Get(json.Marshal(map[string]any{
		"nodes": c.names(), "packets": true, "logs": []string{etcdLog}, "process": "etcd",
		"binaries": []string{c.etcd}, "functions": etcdFunctions,
	}))
	ready := make([]Readiness, len(c.Hosts))
	c.onAll(func(i int, host *lab.Host) {
		cmd := s.command(hostProgram, host.Name, "--config", "-", "--detach", "--pid-file", hostPIDFile)
		cmd.Stdin = bytes.NewReader(config)
		must.Do(json.Unmarshal([]byte(must.Get(host.Run(cmd))), &ready[i]))
	})
	ready[0].needProbes(c.t)
}

func (c *cluster) stopAgents() {
	c.onAll(func(_ int, host *lab.Host) {
		must.Get(host.Run(exec.Command(hostProgram, "agent", "stop", "--pid-file", hostPIDFile)))
	})
}

// onAll acts on the hosts at once, as Jepsen does.
func (c *cluster) onAll(act func(int, *lab.Host)) {
	var acting sync.WaitGroup
	for i, host := range c.Hosts {
		acting.Go(func() { act(i, host) })
	}
	acting.Wait()
}

// agentProcs lists the folders in /proc of a host's agent and watchdog.
func agentProcs(host *lab.Host) (procs []string) {
	for _, proc := range must.Get(filepath.Glob(host.Path("/proc") + "/[0-9]*")) {
		if line, _ := os.ReadFile(proc + "/cmdline"); bytes.HasPrefix(line, []byte("qnemesis\x00agent")) {
			procs = append(procs, proc)
		}
	}
	return procs
}

// peakMegabytes is the highest resident memory of any agent. It adds only a
// watchdog's own pages, since the executable's are the agent's too.
func (c *cluster) peakMegabytes() (most float64) {
	for _, host := range c.Hosts {
		sum := 0.0
		for _, proc := range agentProcs(host) {
			field := "VmHWM"
			if bytes.Contains(must.Get(os.ReadFile(proc+"/cmdline")), []byte("watchdog")) {
				field = "RssAnon"
			}
			sum += must.Get(strconv.ParseFloat(strings.TrimSuffix(procStatus(proc, field), " kB"), 64)) * 1024 / 1e6
		}
		most = max(most, sum)
	}
	return most
}

// putRequest is a gRPC frame that holds PutRequest{key: "k", value: "value"}.
const putRequest = "\x00\x00\x00\x00\x0a" + "\x0a\x01k" + "\x12\x05value"

func (c *cluster) put(ctx context.Context, host *lab.Host) bool {
	url := fmt.Sprintf("http://%v:2379/etcdserverpb.KV/Put", host.Addr)
	request := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(putRequest)))
	request.Header.Set("Content-Type", "application/grpc")
	response, err := c.grpc.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.Trailer.Get("Grpc-Status") == "0"
}

// load writes from several clients, each pausing between writes, until the test ends.
func (c *cluster) load(clients int, pause time.Duration) (puts *atomic.Int64) {
	puts = &atomic.Int64{}
	observetest.Run(c.t, func(ctx context.Context) {
		var running sync.WaitGroup
		for i := range clients {
			running.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(pause) {
					if c.put(ctx, c.Hosts[i%len(c.Hosts)]) {
						puts.Add(1)
					}
				}
			})
		}
		running.Wait()
	})
	return puts
}
