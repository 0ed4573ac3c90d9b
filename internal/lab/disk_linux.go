package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	// diskSize takes memory only as it is used.
	diskSize = 8 << 30
	// The journal commits only when asked to, and freed blocks give their memory back.
	diskOptions = "commit=3600,discard,noinit_itable"
	// shutdownIoctl is EXT4_IOC_SHUTDOWN.
	shutdownIoctl = 0x8004587d
	// diskPatience is how long killed processes may take to let go of a disk.
	diskPatience = 15 * time.Second
)

// disk is ext4 on a loop device, mounted in one host. Its backing file has no
// name, and the device clears itself once it is neither open nor mounted.
type disk struct {
	host   *Host
	folder string
	// device stays open, so that its number can't come to mean another's disk. Its name is a path in the host.
	device *os.File
	number uint64
}

// newDisk covers a folder that is empty, and makes it first if there is none.
func newDisk(host *Host, folder string) (*disk, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, fmt.Errorf("this machine has no loop devices (try modprobe loop, or --privileged in a container): %w", err)
	}
	defer control.Close()
	image, err := newImage(fmt.Sprintf("qnemesis-lab-%d-%s", os.Getpid(), host.Name))
	if err != nil {
		return nil, err
	}
	defer image.Close()
	d := &disk{host: host, folder: folder}
	return d, host.inside(func() error {
		covered, err := emptyFolder(folder)
		if err != nil {
			return err
		}
		if err := d.attach(control, image); err != nil {
			return err
		}
		if err := d.mount(); err != nil {
			return errors.Join(err, d.detach())
		}
		// Some databases refuse a folder that has anything in it.
		err = errors.Join(os.Remove(filepath.Join(folder, "lost+found")),
			unix.Chown(folder, int(covered.Uid), int(covered.Gid)), unix.Chmod(folder, covered.Mode&0o7777), d.sync())
		if err != nil {
			return errors.Join(err, d.unmount(), d.detach())
		}
		return nil
	})
}

func newImage(name string) (*os.File, error) {
	if err := checkPrograms([]Program{{"mkfs.ext4", "e2fsprogs"}}); err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	image := os.NewFile(uintptr(fd), name)
	if err := image.Truncate(diskSize); err != nil {
		return nil, errors.Join(err, image.Close())
	}
	mkfs := Command("mkfs.ext4", "-q", "-F", "-m0", "-Jsize=16", "-Elazy_itable_init=1,lazy_journal_init=1", "/proc/self/fd/3")
	mkfs.ExtraFiles = []*os.File{image}
	if said, err := mkfs.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("mkfs.ext4: %w: %s", err, strings.TrimSpace(string(said))), image.Close())
	}
	return image, nil
}

// The functions from here on run inside the disk's host.

func emptyFolder(folder string) (stat unix.Stat_t, err error) {
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return stat, err
	}
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return stat, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return stat, err
	}
	if len(entries) > 0 {
		return stat, fmt.Errorf("the folder isn't empty, and a disk would hide %s", entries[0].Name())
	}
	return stat, unix.Stat(folder, &stat)
}

const loopMajor = 7

// attach takes a free loop device. Another lab may get to the same one first.
func (d *disk) attach(control, image *os.File) error {
	return whileBusy(func() error {
		index, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return fmt.Errorf("find a free loop device: %w", err)
		}
		if err := d.open(fmt.Sprint("loop", index)); err != nil {
			return err
		}
		config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
		if err := unix.IoctlLoopConfigure(int(d.device.Fd()), &config); err != nil {
			return errors.Join(fmt.Errorf("set up a loop device, which needs Linux 5.8: %w", err), d.detach())
		}
		return nil
	})
}

// open gives the host's /dev the one device.
func (d *disk) open(name string) error {
	numbers, err := os.ReadFile(filepath.Join("/sys/block", name, "dev"))
	if err != nil {
		return err
	}
	var minor uint32
	if _, err := fmt.Sscanf(string(numbers), fmt.Sprint(loopMajor, ":%d"), &minor); err != nil {
		return fmt.Errorf("%s has the numbers %q: %w", name, numbers, err)
	}
	path := filepath.Join("/dev", name)
	d.number = unix.Mkdev(loopMajor, minor)
	if err := unix.Mknod(path, unix.S_IFBLK|0o600, int(d.number)); err != nil {
		return fmt.Errorf("make %s: %w", path, err)
	}
	if d.device, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (d *disk) detach() error { return errors.Join(os.Remove(d.device.Name()), d.device.Close()) }

func (d *disk) mount() error { return mount(d.device.Name(), d.folder, "ext4", 0, diskOptions) }

// unmount returns once the kernel has forgotten all that it held in memory of the file system.
func (d *disk) unmount() error {
	err := whileBusy(func() error { return unix.Unmount(d.folder, 0) })
	if err != nil {
		return fmt.Errorf("unmount: %w", err)
	}
	return whileBusy(func() error {
		alone, err := os.OpenFile(d.device.Name(), os.O_RDONLY|os.O_EXCL, 0)
		if err != nil {
			return err
		}
		return alone.Close()
	})
}

// withTop hands over the disk's top folder, and refuses any other file system that may be at its path by now.
func (d *disk) withTop(use func(top *os.File) error) error {
	top, err := os.OpenFile(d.folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer top.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(top.Fd()), &stat); err != nil {
		return err
	}
	if uint64(stat.Dev) != d.number { //nolint:unconvert // It is narrower on some processors.
		return errors.New("the folder is no longer on the disk that the lab made")
	}
	return use(top)
}

func (d *disk) sync() error {
	return d.withTop(func(top *os.File) error { return os.NewSyscallError("syncfs", unix.Syncfs(int(top.Fd()))) })
}

// shutDown stops every write that hasn't reached the device, the journal's included.
func (d *disk) shutDown() error {
	return d.withTop(func(top *os.File) error {
		return os.NewSyscallError("shut down", unix.IoctlSetPointerInt(int(top.Fd()), shutdownIoctl, unix.FS_SHUTDOWN_FLAGS_NOLOGFLUSH))
	})
}

// inspect refuses a disk that could be shut down but not mounted again.
func (d *disk) inspect() (inUse bool, err error) {
	table, err := os.Open("/proc/1/mountinfo")
	if err != nil {
		return false, err
	}
	defer table.Close()
	mounts, err := mountinfo.GetMountsFromReader(table, nil)
	if err != nil {
		return false, err
	}
	own := map[int]bool{}
	for _, m := range mounts {
		if unix.Mkdev(uint32(m.Major), uint32(m.Minor)) == d.number {
			own[m.ID] = true
		}
	}
	for _, m := range mounts {
		if own[m.Parent] || own[m.ID] && len(own) > 1 {
			return false, errors.New("the disk is mounted twice, or has another mount on it")
		}
	}
	err = d.withTop(func(top *os.File) error {
		names, err := top.Readdirnames(0)
		inUse = len(names) > 0
		return err
	})
	return inUse, err
}

func whileBusy(try func() error) error {
	for deadline := time.Now().Add(diskPatience); ; time.Sleep(2 * time.Millisecond) {
		if err := try(); !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
	}
}
