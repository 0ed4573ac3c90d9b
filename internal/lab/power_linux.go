package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// power keeps a lab's disks, and cuts their hosts' power.
type power struct {
	// mutex also keeps the hosts from being halted, and their inits' ids reused, during a request.
	mutex  sync.Mutex
	disks  []*disk
	closed bool
}

// do runs one of the methods below.
func (p *power) do(work func() error) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return ErrClosed
	}
	return work()
}

// close leaves each disk to its mount, which goes with the host.
func (p *power) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, d := range p.disks {
		_ = d.device.Close()
	}
	p.disks, p.closed = nil, true
}

func (p *power) disksOf(hosts ...*Host) []*disk {
	return slices.DeleteFunc(slices.Clone(p.disks), func(d *disk) bool { return !slices.Contains(hosts, d.host) })
}

func (p *power) needDisks(hosts []*Host) ([]*disk, error) {
	for _, host := range hosts {
		if len(p.disksOf(host)) == 0 {
			return nil, fmt.Errorf("%s has no disk", host.Name)
		}
	}
	return p.disksOf(hosts...), nil
}

// each runs work inside the host of one disk after another, until it fails.
func each(disks []*disk, work func(*disk) error) error {
	for _, d := range disks {
		if err := d.host.inside(func() error { return work(d) }); err != nil {
			return fmt.Errorf("%s on %s: %w", d.folder, d.host.Name, err)
		}
	}
	return nil
}

func (p *power) addDisk(host *Host, folder string) error {
	if folder = filepath.Clean(folder); !filepath.IsAbs(folder) {
		return fmt.Errorf("a disk needs a folder's absolute path, not %q", folder)
	}
	for _, d := range p.disksOf(host) {
		if strings.HasPrefix(folder+"/", d.folder+"/") {
			return fmt.Errorf("%s on %s is on a disk already", folder, host.Name)
		}
	}
	d, err := newDisk(host, folder)
	if err != nil {
		return fmt.Errorf("give %s a disk for %s: %w", host.Name, folder, err)
	}
	p.disks = append(p.disks, d)
	return nil
}

// removeDisks discards the hosts' disks, and kills whatever was using them.
func (p *power) removeDisks(hosts []*Host) error {
	disks := p.disksOf(hosts...)
	if err := killUsers(disks); err != nil {
		return err
	}
	return each(disks, func(d *disk) error {
		if err := d.withTop(func(*os.File) error { return nil }); err != nil {
			return err
		}
		if err := d.unmount(); err != nil {
			return err
		}
		p.disks = slices.DeleteFunc(p.disks, func(other *disk) bool { return other == d })
		return d.detach()
	})
}

func (p *power) sync(hosts []*Host) error {
	disks, err := p.needDisks(hosts)
	if err != nil {
		return err
	}
	return each(disks, (*disk).sync)
}

// kill kills every process that uses the hosts' disks, all in the same instant.
func (p *power) kill(hosts []*Host) error {
	disks, err := p.needDisks(hosts)
	if err != nil {
		return err
	}
	return killUsers(disks)
}

// cut loses what wasn't synced to the hosts' disks, and returns the hosts that had anything on theirs.
// No disk is touched until every user of every one of them has been killed.
func (p *power) cut(hosts []*Host) (inUse []*Host, err error) {
	disks, err := p.needDisks(hosts)
	if err != nil {
		return nil, err
	}
	err = each(disks, func(d *disk) error {
		used, err := d.inspect()
		if used && !slices.Contains(inUse, d.host) {
			inUse = append(inUse, d.host)
		}
		return err
	})
	if err == nil {
		err = killUsers(disks)
	}
	if err != nil {
		return nil, err
	}
	return inUse, each(disks, func(d *disk) error {
		if err := d.shutDown(); err != nil {
			return err
		}
		if err := d.unmount(); err != nil {
			return err
		}
		return d.mount()
	})
}

// killUsers looks again until there are none, since one may have forked meanwhile.
func killUsers(disks []*disk) error {
	return whileBusy(func() error {
		var users []*os.File
		for _, d := range disks {
			users = append(users, d.users()...)
		}
		var errs []error
		for _, user := range users {
			if err := unix.PidfdSendSignal(int(user.Fd()), unix.SIGKILL, nil, 0); !errors.Is(err, unix.ESRCH) {
				errs = append(errs, os.NewSyscallError("pidfd_send_signal", err))
			}
		}
		for _, user := range users {
			errs = append(errs, user.Close())
		}
		if err := errors.Join(errs...); err != nil || len(users) == 0 {
			return err
		}
		return fmt.Errorf("%d processes that use a disk won't die: %w", len(users), unix.EBUSY)
	})
}

// users opens their folders in the host's own /proc. Each is a handle on one process, whatever becomes of its id.
func (d *disk) users() (users []*os.File) {
	processes, _ := filepath.Glob(d.host.Path("/proc/[0-9]*"))
	for _, process := range processes {
		handle, err := os.Open(process)
		if err != nil {
			continue
		}
		if d.isUsedBy(process) {
			users = append(users, handle)
		} else {
			_ = handle.Close()
		}
	}
	return users
}

func (d *disk) isUsedBy(process string) bool {
	descriptors, _ := filepath.Glob(process + "/fd/*")
	for _, link := range append(descriptors, process+"/cwd") {
		var stat unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, 0, &stat)
		if err == nil && unix.Mkdev(stat.Dev_major, stat.Dev_minor) == d.number {
			return true
		}
	}
	mapped, _ := os.ReadFile(process + "/maps")
	return bytes.Contains(mapped, fmt.Appendf(nil, " %02x:%02x ", unix.Major(d.number), unix.Minor(d.number)))
}
