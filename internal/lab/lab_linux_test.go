package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"qnemesis/internal/testneed"
)

func needLab(t *testing.T) {
	t.Helper()
	config := Config{SSH: true, Programs: []Program{
		{"ip", "iproute2"}, {"iptables", "iptables"}, {"pkill", "procps"}, {"killall", "psmisc"}, {"start-stop-daemon", "dpkg"},
	}}
	if err := checkMachine(config); err != nil {
		testneed.Missing(t, "%v", err)
	}
}

func start(t *testing.T, config Config) *Lab {
	t.Helper()
	needLab(t)
	l, err := Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func shell(t *testing.T, host *Host, script string) string {
	t.Helper()
	output, err := host.Run(exec.Command("bash", "-ec", script))
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return strings.TrimSpace(output)
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestHostsShareNoNamespace(t *testing.T) {
	l := start(t, Config{Nodes: 2})
	for _, kind := range []string{"net", "pid", "mnt", "uts", "ipc"} {
		link := "/proc/self/ns/" + kind
		machine, _ := os.Readlink(link)
		first, second := shell(t, l.Hosts[0], "readlink "+link), shell(t, l.Hosts[1], "readlink "+link)
		if first == machine || second == machine || first == second {
			t.Errorf("machine has %s, n1 %s, n2 %s", machine, first, second)
		}
	}
	expect(t, "hostname", shell(t, l.Hosts[1], "hostname"), "n2")
	expect(t, "carrier", shell(t, l.Hosts[1], "cat /sys/class/net/eth0/carrier"), "1")
	subnet := netip.PrefixFrom(l.ControlAddr, subnetBits).Masked()
	expect(t, "routes", shell(t, l.Hosts[0], "ip route | cut -d' ' -f1-3; ip -6 route show dev eth0"), subnet.String()+" dev eth0")
}

func TestWritesArePrivate(t *testing.T) {
	for _, withoutOverlay := range []bool{false, true} {
		t.Run(fmt.Sprint("withoutOverlay=", withoutOverlay), func(t *testing.T) {
			existing := filepath.Join(t.TempDir(), "existing")
			if err := os.WriteFile(existing, []byte("machine's"), 0o644); err != nil {
				t.Fatal(err)
			}
			l := start(t, Config{Nodes: 2, SSH: true, withoutOverlay: withoutOverlay})
			for _, dir := range []string{"/etc", "/opt", "/root", "/run", "/tmp", "/var/lib", "/var/log", "/var/run", "/dev/shm"} {
				path := fmt.Sprintf("%s/lab-test-%d", dir, os.Getpid())
				shell(t, l.Hosts[0], "echo mine >"+path)
				shell(t, l.Hosts[1], "test ! -e "+path)
				if os.Remove(path) == nil {
					t.Errorf("%s reached the machine", path)
				}
			}
			content, _ := os.ReadFile(l.Hosts[0].Path(fmt.Sprintf("/opt/lab-test-%d", os.Getpid())))
			expect(t, "a host's file, through Path", string(content), "mine\n")

			expect(t, "the machine's file, in a host", shell(t, l.Hosts[0], "cat "+existing), "machine's")
			_, err := l.Hosts[0].Run(exec.Command("rm", existing))
			expect(t, "removing it is refused", err != nil, withoutOverlay)
			content, _ = os.ReadFile(existing)
			expect(t, "the machine's file", string(content), "machine's")
		})
	}
}

func TestKillingByNameStaysInTheHost(t *testing.T) {
	l := start(t, Config{Nodes: 2})
	name := fmt.Sprint("nap", os.Getpid())
	nap := func(host *Host) *Process {
		shell(t, host, "cp -f /bin/sleep /opt/"+name)
		process, err := host.Start(exec.Command("/opt/"+name, "600"))
		if err != nil {
			t.Fatal(err)
		}
		return process
	}
	bystander := nap(l.Hosts[1])
	for _, kill := range []string{"pkill -x ", "killall ", "start-stop-daemon --stop --exec /opt/"} {
		victim := nap(l.Hosts[0])
		shell(t, l.Hosts[0], kill+name)
		if victim.Wait() == nil {
			t.Errorf("%s: the process was not killed", kill)
		}
	}
	expect(t, "signalling the other host's process", bystander.Signal(unix.Signal(0)), nil)
}

func TestInitReapsAndSurvivesSignals(t *testing.T) {
	host := start(t, Config{Nodes: 1}).Hosts[0]
	orphan := shell(t, host, `grep -q lab-init /proc/1/comm
		for signal in TERM INT HUP QUIT ABRT; do kill -$signal 1; done
		sleep 0.1 >/dev/null 2>&1 & echo $!`)
	testneed.Eventually(t, "the orphan is reaped", func() bool {
		return shell(t, host, "test -e /proc/"+orphan+" || echo gone") == "gone"
	})
}

func TestPartitionStaysInTheHost(t *testing.T) {
	l := start(t, Config{Nodes: 3, SSH: true})
	n1, n2, n3 := l.Hosts[0], l.Hosts[1], l.Hosts[2]
	const connect = "timeout %d bash -c ': </dev/tcp/%s/22'"
	shell(t, n1, "iptables -w -A INPUT -s n2 -j DROP")
	if _, err := n2.Run(exec.Command("bash", "-c", fmt.Sprintf(connect, 1, "n1"))); err == nil {
		t.Error("n2 reached n1 through the partition")
	}
	shell(t, n2, fmt.Sprintf(connect, 60, "n3"))
	shell(t, n3, fmt.Sprintf(connect, 60, "n1"))
	shell(t, n1, "iptables -w -F")
	shell(t, n2, fmt.Sprintf(connect, 60, "n1"))
}

func TestHostsReachTheControlNode(t *testing.T) {
	l := start(t, Config{Nodes: 1})
	listener, err := net.Listen("tcp", netip.AddrPortFrom(l.ControlAddr, 0).String())
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	shell(t, l.Hosts[0], fmt.Sprintf(": </dev/tcp/control/%d", listener.Addr().(*net.TCPAddr).Port))
	connection, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	expect(t, "caller", connection.RemoteAddr().(*net.TCPAddr).IP.String(), l.Hosts[0].Addr.String())
}

func capabilitySets(t *testing.T, status string) map[string]uint64 {
	t.Helper()
	sets := map[string]uint64{}
	for line := range strings.Lines(status) {
		if name, hex, _ := strings.Cut(strings.TrimSpace(line), ":\t"); strings.HasPrefix(name, "Cap") {
			set, err := strconv.ParseUint(hex, 16, 64)
			if err != nil {
				t.Fatal(err)
			}
			sets[name] = set
		}
	}
	if len(sets) != 5 {
		t.Fatalf("want five capability sets in %q", status)
	}
	return sets
}

func TestNothingCanSetTheClock(t *testing.T) {
	needLab(t)
	own, _ := os.ReadFile("/proc/self/status")
	machine := capabilitySets(t, string(own))["CapEff"]
	const clock = 1 << unix.CAP_SYS_TIME
	forAgent := machine & (1<<unix.CAP_NET_RAW | 1<<unix.CAP_BPF | 1<<unix.CAP_PERFMON | 1<<unix.CAP_SYS_ADMIN)
	check := func(who, status string) {
		sets := capabilitySets(t, status)
		for name, set := range sets {
			expect(t, who+" has CAP_SYS_TIME in "+name, set&clock != 0, false)
		}
		expect(t, who+" keeps what tracing needs", sets["CapEff"]&forAgent, forAgent)
	}

	l := start(t, Config{Nodes: 1, SSH: true})
	check("a started process", shell(t, l.Hosts[0], "cat /proc/self/status"))
	check("init", shell(t, l.Hosts[0], "cat /proc/1/status"))
	shell(t, l.Hosts[0], "test ! -e /dev/rtc0; test ! -e /run/dbus; test ! -w /proc/sys/vm/swappiness")

	// A service manager can hand the capability down in the inheritable and ambient sets too.
	var wrapper []string
	if machine&clock != 0 {
		wrapper = []string{testneed.Program(t, "setpriv", "util-linux"), "--inh-caps=+sys_time", "--ambient-caps=+sys_time"}
	}
	for _, through := range []string{"", "ssh n1", "ssh n1 sudo"} {
		status, err := labProcess(wrapper, "sh", "-c", through+" cat /proc/self/status").Output()
		if err != nil {
			t.Fatal(err)
		}
		check("the control command "+through, string(status))
	}
}

func TestLabsStartTogether(t *testing.T) {
	needLab(t)
	labs, errs := make([]*Lab, 6), make(chan error)
	for i := range labs {
		go func() {
			var err error
			labs[i], err = Start(t.Context(), Config{Nodes: 1})
			errs <- err
		}()
	}
	for range labs {
		expect(t, "start", <-errs, nil)
	}
	addrs := map[netip.Addr]bool{}
	for _, l := range labs {
		if l != nil {
			addrs[l.ControlAddr] = true
			expect(t, "close", l.Close(), nil)
		}
	}
	expect(t, "different subnets", len(addrs), len(labs))
}

func TestCloseEndsEverything(t *testing.T) {
	l := start(t, Config{Nodes: 1})
	process, err := l.Hosts[0].Start(exec.Command("sleep", "600"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "pause", process.Signal(unix.SIGSTOP), nil)
	expect(t, "close", l.Close(), nil)
	expect(t, "the process was killed", process.Wait() != nil, true)
	_, err = net.InterfaceByIndex(l.network.uplink.Attrs().Index)
	expect(t, "the link is gone", err != nil, true)
	_, err = l.Hosts[0].Run(exec.Command("true"))
	expect(t, "running in a closed lab", err, ErrClosed)
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	missing := []Program{{"no-such-db", "db-server"}, {"sh", "dash"}, {"no-such-tool", "tools"}}
	for want, config := range map[string]Config{
		"1 to 250 nodes, not 0":                                     {},
		"1 to 250 nodes, not 251":                                   {Nodes: 251},
		"no-such-db, no-such-tool: apt-get install db-server tools": {Nodes: 1, Programs: missing},
	} {
		if _, err := Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStartCanBeCancelled(t *testing.T) {
	needLab(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Start(ctx, Config{Nodes: 3}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSubnetsAvoidRoutes(t *testing.T) {
	route := rapid.Custom(func(t *rapid.T) netip.Prefix {
		pool := rapid.SampledFrom(subnetPools).Draw(t, "pool")
		addr := netip.AddrFrom4([4]byte{pool[0], pool[1], rapid.Byte().Draw(t, "third"), rapid.Byte().Draw(t, "fourth")})
		return netip.PrefixFrom(addr, rapid.IntRange(8, 32).Draw(t, "bits")).Masked()
	})
	defaults := []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("0.0.0.0/1"), netip.MustParsePrefix("128.0.0.0/1")}
	rapid.Check(t, func(t *rapid.T) {
		routes := rapid.SliceOfN(route, 0, len(subnetPools)-1).Draw(t, "routes")
		free := freeSubnets(slices.Concat(defaults, routes), rapid.Byte().Draw(t, "first"))
		if len(free) < 256 {
			t.Fatalf("only %d subnets, though a whole pool is free", len(free))
		}
		for _, subnet := range free {
			for _, route := range routes {
				if route.Contains(subnet.Addr()) || subnet.Contains(route.Addr()) {
					t.Fatalf("%s clashes with %s", subnet, route)
				}
			}
		}
	})
}
