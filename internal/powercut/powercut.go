// Package powercut shows a test what a power cut would leave of its files.
//
// A killed process loses nothing that it has written. So the files go on ext4 on
// a loop device, and a cut is a copy of what the kernel has sent to that device.
package powercut

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

// Disk is a small file system that lasts as long as its test.
type Disk struct {
	// Dir is where it is mounted.
	Dir   string
	t     testing.TB
	image string
}

// NewDisk needs root and a loop device.
func NewDisk(t testing.TB) Disk {
	t.Helper()
	testneed.Root(t)
	testneed.Program(t, "mount", "mount")
	image := filepath.Join(t.TempDir(), "disk")
	format := exec.CommandContext(t.Context(), testneed.Program(t, "mkfs.ext4", "e2fsprogs"), "-q", "-b", "4096", image, "16M")
	if output, err := format.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	dir, refusal := mount(t, image)
	if dir == "" {
		// Many containers have root, and no loop devices.
		t.Skipf("needs to mount ext4 on a loop device: %s", refusal)
	}
	return Disk{dir, t, image}
}

// Holds reports whether some text has reached the device.
func (d Disk) Holds(text string) bool {
	return bytes.Contains(must.Get(os.ReadFile(d.image)), []byte(text))
}

// Cut returns a folder with what Dir would hold after a power cut now. Dir carries on.
func (d Disk) Cut() string {
	d.t.Helper()
	// Two readings that agree were not torn by a write.
	var before, now []byte
	for now == nil || !bytes.Equal(before, now) {
		before, now = now, must.Get(os.ReadFile(d.image))
	}
	image := filepath.Join(d.t.TempDir(), "disk")
	must.Do(os.WriteFile(image, now, 0o600))
	dir, refusal := mount(d.t, image)
	if dir == "" {
		d.t.Fatalf("mounting the disk after a power cut: %s", refusal)
	}
	return dir
}

// holdMount unmounts when its input ends, which frees the device even if the test
// is killed. The long commit interval keeps ext4 from syncing by itself.
const holdMount = `mount -t ext4 -o loop,commit=3600 "$1" "$2" || exit; trap 'umount -l "$2"' EXIT; trap '' PIPE; echo; read -r _ || true`

func mount(t testing.TB, image string) (dir, refusal string) {
	dir = t.TempDir()
	var complaints strings.Builder
	holder := exec.Command("sh", "-c", holdMount, "sh", image, dir)
	holder.Stderr, holder.SysProcAttr = &complaints, &syscall.SysProcAttr{Setpgid: true}
	input, output := must.Get(holder.StdinPipe()), must.Get(holder.StdoutPipe())
	must.Do(holder.Start())
	if mounted := bufio.NewScanner(output).Scan(); !mounted {
		_ = holder.Wait()
		return "", complaints.String()
	}
	t.Cleanup(func() {
		must.Do(input.Close())
		if err := holder.Wait(); err != nil || complaints.Len() > 0 {
			t.Errorf("unmounting %s: %v %s", dir, err, &complaints)
		}
	})
	return dir, ""
}
