package mallory_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/lab"
	"qnemesis/internal/testneed"
	"qnemesis/server"
)

// inOwnNetwork runs the test again in a new network namespace, and reports whether this is that run.
func inOwnNetwork(t *testing.T) bool {
	const variable = "QNEMESIS_TEST_OUTER_NETWORK"
	testneed.Root(t)
	testneed.Program(t, "nft", "nftables")
	testneed.Program(t, "ip", "iproute2")
	network, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		t.Fatal(err)
	}
	if outer := os.Getenv(variable); outer != "" && outer != network {
		return true
	}
	again := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.v")
	again.Env = append(os.Environ(), variable+"="+network)
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// cluster is three hosts that reach each other only through this process's network.
type cluster struct {
	*fork
	hosts []*lab.Host
}

func newCluster(f *fork) cluster {
	for setting, value := range map[string]string{"ip_forward": "1", "conf/all/send_redirects": "0", "conf/default/send_redirects": "0"} {
		f.check(os.WriteFile("/proc/sys/net/ipv4/"+setting, []byte(value), 0))
	}
	l, err := lab.Start(f.Context(), lab.Config{Nodes: 3})
	f.check(err)
	f.Cleanup(func() { f.check(l.Close()) })
	c := cluster{f, l.Hosts}
	for from := range c.hosts {
		for to := range c.hosts {
			if from != to {
				c.shell(from, "ip route add %s via %v", c.node(to), l.ControlAddr)
			}
		}
	}
	return c
}

func (c cluster) node(i int) string { return c.hosts[i].Addr.String() }

func (c cluster) start() {
	c.post("/test/start", "nodes", fmt.Sprintf("[%q %q %q]", c.node(0), c.node(1), c.node(2)))
}

func (c cluster) shell(host int, format string, args ...any) string {
	output, err := c.hosts[host].Run(lab.Command("bash", "-c", fmt.Sprintf(format, args...)))
	c.check(err)
	return strings.TrimSpace(output)
}

// received counts the datagrams that came to a host's closed ports.
func (c cluster) received(host int) string {
	return c.shell(host, `grep '^Udp: [0-9]' /proc/net/snmp | cut -d' ' -f3`)
}

// wantCut sends a datagram each way between all hosts. Those of the links named, such as "01" for 0 to 1, must be lost.
func (c cluster) wantCut(links string) {
	c.Helper()
	for _, link := range strings.Fields("01 02 10 12 20 21") {
		from, _ := strconv.Atoi(link[:1])
		to, _ := strconv.Atoi(link[1:])
		cut, before := strings.Contains(links, link), c.received(to)
		c.shell(from, "echo >/dev/udp/%s/9", c.node(to))
		for deadline := time.Now().Add(10 * time.Second); !cut && c.received(to) == before && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		if lost := c.received(to) == before; lost != cut {
			c.Fatalf("with %q cut, the datagram on %s was lost: %v", links, link, lost)
		}
	}
}

func (c cluster) nft(command string) string {
	output, err := exec.Command("nft", command).CombinedOutput()
	c.check(err)
	return strings.TrimSpace(string(output))
}

func TestFirewallOnAGateway(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	config := server.Config{Mallory: server.MalloryConfig{Firewall: true}}
	c := newCluster(newFork(t, config))
	c.nft("add table inet bystander")
	config.Data = t.TempDir()
	if _, err := server.New(config); err == nil {
		t.Fatal("a second server took the table")
	}

	c.start()
	c.wantCut("")
	partition := edn.Keyword("start-partition")
	c.post("/firewall/drop", "src", c.node(0), "dst", c.node(1))
	c.nemesisOp("/client/invoke", partition, edn.Value{})
	c.post("/firewall/drop", "src", c.node(0), "dst", c.node(1))
	c.post("/firewall/drop", "src", c.node(2), "dst", c.node(1))
	c.nemesisOp("/client/complete", partition, edn.Value{})
	c.wantCut("01 21")
	c.post("/firewall/enact", "pairs", fmt.Sprintf("[[%q,%q]]", c.node(1), c.node(0)))
	c.wantCut("10")
	c.post("/firewall/heal")
	c.wantCut("")
	c.post("/firewall/drop", "src", c.node(1), "dst", c.node(2))
	c.end()
	c.wantCut("")
	if run := c.lastRun(); run.Faults != 1 || warns(run, "partition") {
		t.Errorf("%d faults, warnings %q", run.Faults, run.Warnings)
	}

	c.start()
	if status, reply := c.try("/firewall/drop", "src", c.node(0), "dst", "stranger"); status != http.StatusBadRequest {
		t.Errorf("a host outside the test: %d %s", status, reply)
	}
	c.post("/firewall/drop", "src", c.node(0), "dst", c.node(1))
	c.start()
	if run := c.runs()[1]; !warns(run, "dropped no packet") || !warns(run, "not one of the test's nodes") {
		t.Errorf("warnings %q", run.Warnings)
	}
	c.wantCut("")

	c.post("/firewall/drop", "src", c.node(0), "dst", c.node(1))
	c.check(c.server.Close())
	if tables := c.nft("list tables"); tables != "table inet bystander" {
		t.Errorf("the tables left are %q", tables)
	}
	c.wantCut("")
}
