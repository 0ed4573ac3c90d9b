package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	// stage is covered, in the host's own mount namespace, by the memory that holds its writes.
	stage   = "/run"
	newRoot = stage + "/root"
)

// freshDirs show nothing of the machine's. Its /run has the sockets of daemons
// that would set the clock or stop services on a host's behalf.
var freshDirs = []string{"/proc", "/sys", "/dev", "/run"}

// shadowedDirs take new files where there is no overlay.
var shadowedDirs = []string{"/etc", "/opt", "/root", "/srv", "/tmp", "/var", "/var/cache", "/var/lib", "/var/log", "/var/tmp"}

// enterPrivateRoot swaps the root for a view of the machine's files in which no write reaches the machine.
func enterPrivateRoot(tryOverlay bool) error {
	if err := mount("none", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	points, err := machineMountPoints()
	if err != nil {
		return err
	}
	if err := errors.Join(mountTmpfs(stage, 0o755), os.Mkdir(newRoot, 0o755)); err != nil {
		return err
	}
	var readOnly []string
	for i, point := range points {
		if tryOverlay && overlay(point, filepath.Join(stage, strconv.Itoa(i))) == nil {
			continue
		}
		if err := bindReadOnly(point, newRoot+point); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		readOnly = append(readOnly, point)
	}
	if slices.Contains(readOnly, "/") {
		if err := shadowUsualDirs(); err != nil {
			return err
		}
	}
	if err := errors.Join(mountProc(), mountSys(), mountDev(), mountRun()); err != nil {
		return err
	}
	return pivot()
}

// machineMountPoints lists the mounts that a host sees, parents first.
func machineMountPoints() ([]string, error) {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}
	points := []string{"/"}
	for _, m := range mounts {
		isFresh := slices.ContainsFunc(freshDirs, func(dir string) bool { return strings.HasPrefix(m.Mountpoint+"/", dir+"/") })
		// A namespace bound into a host would be kept alive by it.
		if isFresh || m.FSType == "autofs" || m.FSType == "nsfs" {
			continue
		}
		// Some mounts are hidden by later ones, or closed even to root.
		if _, err := os.Stat(m.Mountpoint); err == nil {
			points = append(points, m.Mountpoint)
		}
	}
	slices.Sort(points)
	return slices.Compact(points), nil
}

var overlayEscaper = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `:`, `\:`)

func overlay(point, layer string) error {
	var stat unix.Stat_t
	upper, work := layer+"/upper", layer+"/work"
	err := errors.Join(unix.Stat(point, &stat), os.MkdirAll(upper, 0o755), os.Mkdir(work, 0o755))
	if err != nil {
		return err
	}
	// The overlay's top directory takes its owner and mode from the upper layer.
	if err := errors.Join(unix.Chown(upper, int(stat.Uid), int(stat.Gid)), unix.Chmod(upper, stat.Mode&0o7777)); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", overlayEscaper.Replace(point), upper, work)
	return mount("overlay", newRoot+point, "overlay", 0, options)
}

func shadowUsualDirs() error {
	for _, dir := range shadowedDirs {
		if info, err := os.Lstat(newRoot + dir); err != nil || !info.IsDir() {
			continue
		}
		if err := shadow(newRoot + dir); err != nil {
			return err
		}
	}
	return nil
}

// mountProc leaves only the network's settings writable: most others are the machine's.
func mountProc() error {
	const proc = newRoot + "/proc"
	if err := mount("proc", proc, "proc", 0, ""); err != nil {
		return err
	}
	if err := bindReadOnly(proc+"/sysrq-trigger", proc+"/sysrq-trigger"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(
		bindReadOnly(proc+"/sys", proc+"/sys"),
		bind(proc+"/sys/net", proc+"/sys/net"),
		mount("none", proc+"/sys/net", "", unix.MS_BIND|unix.MS_REMOUNT, ""),
	)
}

func mountSys() error {
	const sys = newRoot + "/sys"
	if err := mount("sysfs", sys, "sysfs", unix.MS_RDONLY, ""); err != nil {
		return err
	}
	// For eBPF, where the kernel has them.
	_ = mount("tracefs", sys+"/kernel/tracing", "tracefs", 0, "")
	_ = mount("bpf", sys+"/fs/bpf", "bpf", 0, "")
	return nil
}

// mountDev gives a host harmless devices only: none of the machine's disks, and no hardware clock.
func mountDev() error {
	const dev = newRoot + "/dev"
	if err := mountTmpfs(dev, 0o755); err != nil {
		return err
	}
	errs := []error{
		os.Mkdir(dev+"/net", 0o755),
		os.Mkdir(dev+"/shm", 0o755),
		os.Mkdir(dev+"/pts", 0o755),
		mountTmpfs(dev+"/shm", 0o1777),
		mount("devpts", dev+"/pts", "devpts", 0, "newinstance,ptmxmode=0666,mode=0620"),
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty", "fuse", "net/tun"} {
		var stat unix.Stat_t
		if unix.Stat("/dev/"+name, &stat) == nil {
			path := dev + "/" + name
			errs = append(errs, unix.Mknod(path, stat.Mode, int(stat.Rdev)), unix.Chmod(path, stat.Mode&0o777))
		}
	}
	for name, destination := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		errs = append(errs, os.Symlink(destination, dev+"/"+name))
	}
	return errors.Join(errs...)
}

func mountRun() error {
	const run = newRoot + "/run"
	if err := mountTmpfs(run, 0o755); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(run+"/lock", 0o755), unix.Chmod(run+"/lock", 0o1777))
}

func pivot() error {
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount the machine's root: %w", err)
	}
	return os.Chdir("/")
}
