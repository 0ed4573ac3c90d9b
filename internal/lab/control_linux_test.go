package lab

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

const runLabArgument = "run-a-lab"

// TestMain lets a test run a lab as a process that it can signal and kill.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != runLabArgument {
		os.Exit(m.Run())
	}
	signals, _ := CatchSignals()
	l, err := Start(context.Background(), Config{Nodes: 2, SSH: true})
	if err != nil {
		log.Fatal(err)
	}
	status, err := l.RunControl(Control{Args: os.Args[2:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals})
	if err != nil || l.Close() != nil {
		log.Fatal("the lab failed: ", err)
	}
	os.Exit(status)
}

func labProcess(wrapper []string, command ...string) *exec.Cmd {
	self, _ := os.Executable()
	args := slices.Concat(wrapper, []string{self, runLabArgument}, command)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true}
	return cmd
}

// startScript starts a lab, and returns when its script has printed a line.
func startScript(t *testing.T, script string) (cmd *exec.Cmd, line string) {
	t.Helper()
	needLab(t)
	cmd = labProcess(nil, "bash", "-ec", script)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	if line, err = bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return cmd, line
}

func TestControlNode(t *testing.T) {
	l := start(t, Config{Nodes: 2, SSH: true})
	loopback, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer loopback.Close()
	for script, want := range map[string]string{
		"cat": "input",
		"echo $QNEMESIS_LAB_NODES $QNEMESIS_LAB_CONTROL":                                      "n1,n2 " + l.ControlAddr.String(),
		"ssh -o BatchMode=yes n2 sudo hostname":                                               "n2",
		"scp -rpC -i $QNEMESIS_LAB_KEY /bin/echo root@n1:/opt/say; ssh n1 /opt/say hello":     "hello",
		fmt.Sprintf(": </dev/tcp/127.0.0.1/%d; echo ok", loopback.Addr().(*net.TCPAddr).Port): "ok",
	} {
		var output strings.Builder
		status, err := l.RunControl(Control{Args: []string{"bash", "-ec", script}, Stdin: strings.NewReader("input"), Stdout: &output, Stderr: &output})
		if got := strings.TrimSpace(output.String()); status != 0 || err != nil || got != want {
			t.Errorf("%s: status %d, error %v, output %q, want %q", script, status, err, got, want)
		}
	}
}

func TestExitStatusIsTheCommands(t *testing.T) {
	l := start(t, Config{Nodes: 1, SSH: true})
	for want, args := range map[int][]string{
		0:   {"true"},
		7:   {"sh", "-c", "exit 7"},
		126: {"/etc/passwd"},
		127: {"no-such-command"},
		137: {"sh", "-c", "kill -9 $$"},
	} {
		status, err := l.RunControl(Control{Args: args})
		if status != want || err != nil {
			t.Errorf("%q: status %d, error %v, want %d", args, status, err, want)
		}
	}
}

func TestSignalsReachTheCommand(t *testing.T) {
	for _, signal := range []unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGUSR1} {
		cmd, _ := startScript(t, fmt.Sprintf("trap 'exit 42' %d; echo ready; sleep 60 & wait", signal))
		expect(t, "signal", cmd.Process.Signal(signal), nil)
		_ = cmd.Wait()
		expect(t, "status after "+signal.String(), cmd.ProcessState.ExitCode(), 42)
	}
}

// footprintScript leaves daemons on the control node and a host, prints its
// link's index, its supervisor's id and its namespaces, and ends at SIGTERM.
const footprintScript = `
	trap 'exit 0' TERM
	setsid -f sleep 600 >/dev/null 2>&1
	ssh n1 'setsid -f sleep 600 >/dev/null 2>&1'
	echo $(ip -o address show to $QNEMESIS_LAB_CONTROL | cut -d: -f1) $PPID $(readlink /proc/self/ns/mnt) \
		$(for host in n1 n2; do ssh $host 'readlink /proc/self/ns/{net,pid,mnt}'; done)
	sleep 600 & wait`

func TestNothingIsLeftBehind(t *testing.T) {
	for name, end := range map[string]func(lab, supervisor int) error{
		"the command ends":          func(lab, _ int) error { return unix.Kill(lab, unix.SIGTERM) },
		"kill -9":                   func(lab, _ int) error { return unix.Kill(lab, unix.SIGKILL) },
		"kill -9 of the group":      func(lab, _ int) error { return unix.Kill(-lab, unix.SIGKILL) },
		"kill -9 of the supervisor": func(_, supervisor int) error { return unix.Kill(supervisor, unix.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			temp := t.TempDir()
			t.Setenv("TMPDIR", temp)
			before := machineFiles()
			cmd, line := startScript(t, footprintScript)
			words := strings.Fields(line)
			link, supervisor, namespaces := words[0], must.Get(strconv.Atoi(words[1])), words[2:]
			processes := processesIn(namespaces)
			// Two inits and sshds, two daemons, the supervisor and the command.
			if len(namespaces) != 7 || len(processes) < 8 || !linkExists(link) {
				t.Fatalf("the lab is not all there: link %s, namespaces %v, processes %v", link, namespaces, processes)
			}
			expect(t, "the machine's files during the lab", machineFiles(), before)

			expect(t, "ending it", end(cmd.Process.Pid, supervisor), nil)
			_ = cmd.Wait()
			// The bridge's namespace takes the link with it, so this shows that it is gone too.
			testneed.Eventually(t, "the link is gone", func() bool { return !linkExists(link) })
			// Another lab may be given the same namespace numbers, so follow the processes.
			testneed.Eventually(t, "the processes are gone", func() bool { return !slices.ContainsFunc(processes, running) })
			expect(t, "the machine's files afterwards", machineFiles(), before)
			left, _ := os.ReadDir(temp)
			expect(t, "temporary files", len(left), 0)
		})
	}
}

// machineFiles is all that the lab changes in its own namespaces, as the machine sees it.
func machineFiles() string {
	names, _ := filepath.Glob("/etc/ssh/*")
	state := fmt.Sprintln(names)
	for _, path := range []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/ssh/ssh_config", "/proc/self/mountinfo"} {
		content, _ := os.ReadFile(path)
		state += string(content)
	}
	return state
}

func linkExists(index string) bool {
	links, _ := net.Interfaces()
	return slices.ContainsFunc(links, func(link net.Interface) bool { return fmt.Sprint(link.Index) == index })
}

func processesIn(namespaces []string) []string {
	all, _ := filepath.Glob("/proc/[0-9]*")
	return slices.DeleteFunc(all, func(process string) bool {
		namespace, _ := os.Readlink(process + "/ns/mnt")
		return !slices.Contains(namespaces, namespace)
	})
}

// running is false for a zombie, which only waits for the machine's init.
func running(process string) bool {
	_, err := os.Readlink(process + "/ns/mnt")
	return err == nil
}

func TestLabNamesHideTheMachines(t *testing.T) {
	got := mergeHosts("10.213.0.1 n1\n", "127.0.0.1 localhost # n1\n192.0.2.7 N1 db.example\n2001:db8::7 n1\n192.0.2.8 n10")
	expect(t, "hosts file", got, "10.213.0.1 n1\n127.0.0.1 localhost\n192.0.2.7 db.example\n192.0.2.8 n10\n")
}
