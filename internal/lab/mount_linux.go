package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

func mountTmpfs(target string, mode uint32) error {
	return mount("tmpfs", target, "tmpfs", 0, fmt.Sprintf("mode=%o", mode))
}

func bind(source, target string) error { return mount(source, target, "", unix.MS_BIND, "") }

func bindReadOnly(source, target string) error {
	if err := bind(source, target); err != nil {
		return err
	}
	return mount(source, target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

// shadow covers a directory with a private one that shows the same entries, so
// that files can be added to it. Entries in omit are left out.
func shadow(dir string, omit ...string) error {
	covered, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer covered.Close()
	entries, err := covered.ReadDir(0)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(covered.Fd()), &stat); err != nil {
		return err
	}
	if err := mountTmpfs(dir, stat.Mode&0o7777); err != nil {
		return err
	}
	for _, entry := range entries {
		if slices.Contains(omit, entry.Name()) {
			continue
		}
		source := fmt.Sprintf("/proc/self/fd/%d/%s", covered.Fd(), entry.Name())
		err := showEntry(entry.Type(), source, filepath.Join(dir, entry.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func showEntry(kind fs.FileMode, source, target string) (err error) {
	switch {
	case kind&fs.ModeSymlink != 0:
		destination, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(destination, target)
	case kind.IsDir():
		err = os.Mkdir(target, 0o755)
	case kind.IsRegular():
		err = os.WriteFile(target, nil, 0o600)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

// replaceFiles writes files in a directory, in place of any link or mount that has the name.
func replaceFiles(dir string, mode fs.FileMode, files map[string]string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		// Either may have nothing to do; if one fails otherwise, so does the exclusive create.
		_ = unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		_ = os.Remove(path)
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = file.WriteString(text)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
