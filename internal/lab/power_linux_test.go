package lab

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

const dataFolder = "/var/lib/lab-test/data"

func needLoopDevices(t *testing.T) {
	t.Helper()
	needLab(t)
	if err := checkPrograms([]Program{{"mkfs.ext4", "e2fsprogs"}, {"curl", "curl"}}); err != nil {
		testneed.Missing(t, "%v", err)
	}
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		t.Skip("needs loop devices")
	}
}

func startWithDisks(t *testing.T, nodes int) *Lab {
	t.Helper()
	needLoopDevices(t)
	l := start(t, Config{Nodes: nodes})
	for _, host := range l.Hosts {
		if err := l.power.addDisk(host, dataFolder); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func cut(t *testing.T, l *Lab, hosts ...*Host) {
	t.Helper()
	if _, err := l.power.cut(hosts); err != nil {
		t.Fatal(err)
	}
}

func inData(t *testing.T, host *Host, script string) string {
	t.Helper()
	return shell(t, host, "cd "+dataFolder+"; "+script)
}

func TestExactlyTheUnsyncedWritesAreLost(t *testing.T) {
	l := startWithDisks(t, 2)
	const show = "grep -r '' . | sort"
	for round := range 3 {
		for _, host := range l.Hosts {
			inData(t, host, fmt.Sprintf(`rm -f *; for file in appended deleted overwritten renamed; do echo old%d >$file; done; sync * .
				echo synced >>appended; sync appended
				echo new >>appended; echo new >created; echo NEW 1<>overwritten; rm deleted; mv renamed moved`, round))
		}
		spared := inData(t, l.Hosts[1], show)
		cut(t, l, l.Hosts[0])
		want := strings.ReplaceAll("./appended:old#\n./appended:synced\n./deleted:old#\n./overwritten:old#\n./renamed:old#", "#", fmt.Sprint(round))
		expect(t, "after the cut", inData(t, l.Hosts[0], show), want)
		expect(t, "on the other host", inData(t, l.Hosts[1], show), spared)
		expect(t, "the other host has its unsynced writes", strings.Contains(spared, "created:new"), true)
	}
}

// writerScript acknowledges each number off the disk, once it is synced on it.
const writerScript = `exec 3>>` + dataFolder + `/log 2>>/tmp/errors
	for ((n = 1; ; n++)); do echo $n >&3 && sync /dev/fd/3 && echo $n >>/tmp/acknowledged; done`

func TestWritersDieBeforeTheyCanSeeAnErrorAndLoseNothingAcknowledged(t *testing.T) {
	l := startWithDisks(t, 3)
	bystander := must.Get(l.Hosts[0].Start(exec.Command("sleep", "600")))
	for range 3 {
		var writers []*Process
		for _, host := range l.Hosts {
			shell(t, host, "rm -f /tmp/acknowledged "+dataFolder+"/log")
			writers = append(writers, must.Get(host.Start(exec.Command("bash", "-c", writerScript))))
		}
		for _, host := range l.Hosts {
			testneed.Eventually(t, "a write is acknowledged", func() bool {
				acknowledged, _ := os.ReadFile(host.Path("/tmp/acknowledged"))
				return len(acknowledged) > 0
			})
		}
		cut(t, l, l.Hosts...)
		for i, host := range l.Hosts {
			expect(t, "the writer's end", fmt.Sprint(writers[i].Wait()), "signal: killed")
			expect(t, "errors, and lost writes", inData(t, host, "cat /tmp/errors; grep -vxFf log /tmp/acknowledged || true"), "")
		}
	}
	expect(t, "signalling a process that didn't use the disk", bystander.Signal(unix.Signal(0)), nil)
}

func TestEveryWayToUseADiskIsFound(t *testing.T) {
	l := startWithDisks(t, 1)
	host := l.Hosts[0]
	inData(t, host, "cp /bin/sleep .")
	inFolder := exec.Command("sleep", "600")
	inFolder.Dir = dataFolder
	mapping, working := must.Get(host.Start(exec.Command(dataFolder+"/sleep", "600"))), must.Get(host.Start(inFolder))
	expect(t, "freezing one", mapping.Signal(unix.SIGSTOP), nil)
	expect(t, "kill", l.power.kill(l.Hosts), nil)
	expect(t, "their ends", fmt.Sprint(mapping.Wait(), ", ", working.Wait()), "signal: killed, signal: killed")
}

func TestAHostHasOnlyItsOwnDisk(t *testing.T) {
	l := startWithDisks(t, 2)
	const devices = "find /dev -type b -o -name loop-control"
	for i, host := range l.Hosts {
		expect(t, "devices", shell(t, host, devices), l.power.disks[i].device.Name())
		expect(t, "a new disk", inData(t, host, "ls -A; stat -c %a ."), "700")
	}
	expect(t, "removing", l.power.removeDisks(l.Hosts[:1]), nil)
	expect(t, "devices afterwards", shell(t, l.Hosts[0], devices), "")
	testneed.Eventually(t, "one device is left", func() bool { return loopDevicesOf(os.Getpid()) == 1 })

	inData(t, l.Hosts[0], "chown 7:8 .; chmod 750 .")
	expect(t, "adding again", l.power.addDisk(l.Hosts[0], dataFolder), nil)
	cut(t, l, l.Hosts[0])
	expect(t, "the folder's owner and mode", inData(t, l.Hosts[0], "stat -c '%u:%g %a' ."), "7:8 750")
}

func TestOnlyTheLabsOwnFileSystemIsShutDown(t *testing.T) {
	l := startWithDisks(t, 1)
	host, other := l.Hosts[0], "/var/lib/lab-test/other"
	expect(t, "a second disk", l.power.addDisk(host, other), nil)
	shell(t, host, "mount --bind "+other+" "+dataFolder)
	err := each(l.power.disks[:1], (*disk).shutDown)
	expect(t, fmt.Sprint("refusing with ", err), strings.Contains(fmt.Sprint(err), "no longer on the disk that the lab made"), true)
	_, err = l.power.cut(l.Hosts)
	expect(t, fmt.Sprint("refusing with ", err), strings.Contains(fmt.Sprint(err), "another mount on it"), true)
	shell(t, host, "echo alive >"+other+"/file; sync "+other+"/file")
}

func TestTheSwitchboardSaysWhatIsWrong(t *testing.T) {
	needLoopDevices(t)
	l := start(t, Config{Nodes: 2})
	url, server, err := l.openSwitchboard()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	ask := func(path, body, want string) {
		t.Helper()
		response, err := http.Post(url+path, "application/edn", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if reply := string(must.Get(io.ReadAll(response.Body))); !strings.Contains(reply, want) {
			t.Errorf("%s %s: got %s, want %s", path, body, reply, want)
		}
	}
	const n1, done = `{:hosts ["n1"]}`, "{:in-use []}"
	adding := func(folder string) string { return fmt.Sprintf(`{:hosts ["n1"] :folders [%q]}`, folder) }
	ask("x/cut", n1, "404")
	ask("/melt", n1, "can't")
	ask("/cut", `{:hosts ["db1"]}`, "not one of the lab's hosts")
	ask("/cut", n1, "n1 has no disk")
	ask("/add-disks", adding("data"), "absolute path")
	ask("/add-disks", adding("/etc"), "isn't empty")
	ask("/add-disks", adding(dataFolder), done)
	ask("/add-disks", adding(dataFolder+"/wal"), "on a disk already")
	ask("/cut", `{:hosts ["n1" "n2"]}`, "n2 has no disk")
	ask("/cut", n1, done)
	inData(t, l.Hosts[0], "echo mine >file")
	ask("/sync", n1, done)
	ask("/cut", n1, `{:in-use ["n1"]}`)
	expect(t, "a synced file", inData(t, l.Hosts[0], "cat file"), "mine")
	expect(t, "close", l.Close(), nil)
	ask("/cut", n1, ErrClosed.Error())
}

func TestAMachineWithoutLoopDevicesIsNamed(t *testing.T) {
	// A host is such a machine.
	host := start(t, Config{Nodes: 1}).Hosts[0]
	err := host.inside(func() error {
		_, err := newDisk(host, dataFolder)
		return err
	})
	expect(t, fmt.Sprint("explaining ", err), strings.Contains(fmt.Sprint(err), "no loop devices"), true)
}

// loopDevicesOf counts those that are attached for a lab's process.
func loopDevicesOf(pid int) (count int) {
	for _, path := range must.Get(filepath.Glob("/sys/block/loop*/loop/backing_file")) {
		if name, _ := os.ReadFile(path); strings.HasPrefix(string(name), fmt.Sprintf("/memfd:qnemesis-lab-%d-", pid)) {
			count++
		}
	}
	return count
}

func TestNoLoopDeviceOutlivesTheLab(t *testing.T) {
	needLoopDevices(t)
	const script = `trap 'exit 0' TERM
		ask() { curl -sf --noproxy '*' -o /dev/null "$QNEMESIS_LAB_POWER/$1" -d '{:hosts ["n1" "n2"] :folders ["/srv/data"]}'; }
		ask add-disks; ask cut
		ssh n1 'cd /srv/data; echo unsynced >file; setsid -f sleep 600 >>file 2>&1'
		echo ready; sleep 600 & wait`
	for name, end := range map[string]func(lab int) error{
		"the command ends":     func(lab int) error { return unix.Kill(lab, unix.SIGTERM) },
		"kill -9":              func(lab int) error { return unix.Kill(lab, unix.SIGKILL) },
		"kill -9 of the group": func(lab int) error { return unix.Kill(-lab, unix.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			cmd, _ := startScript(t, script)
			expect(t, "loop devices", loopDevicesOf(cmd.Process.Pid), 2)
			expect(t, "ending it", end(cmd.Process.Pid), nil)
			testneed.Eventually(t, "the loop devices are gone", func() bool { return loopDevicesOf(cmd.Process.Pid) == 0 })
		})
	}
}
