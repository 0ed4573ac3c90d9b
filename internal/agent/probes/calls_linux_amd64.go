package probes

import "golang.org/x/sys/unix"

// fileCalls are the system calls that change files. A rename or a link goes by its new name.
var fileCalls = []fileCall{
	{name: "write", number: unix.SYS_WRITE, does: opWrite, fd: arg0},
	{name: "writev", number: unix.SYS_WRITEV, does: opWrite, fd: arg0},
	{name: "pwrite64", number: unix.SYS_PWRITE64, does: opWrite, fd: arg0},
	{name: "pwritev", number: unix.SYS_PWRITEV, does: opWrite, fd: arg0},
	{name: "pwritev2", number: unix.SYS_PWRITEV2, does: opWrite, fd: arg0},
	{name: "fsync", number: unix.SYS_FSYNC, does: opSync, fd: arg0},
	{name: "fdatasync", number: unix.SYS_FDATASYNC, does: opSync, fd: arg0},
	{name: "sendfile64", number: unix.SYS_SENDFILE, does: opWrite, fd: arg0},
	{name: "splice", number: unix.SYS_SPLICE, does: opWrite, fd: arg2},
	{name: "copy_file_range", number: unix.SYS_COPY_FILE_RANGE, does: opWrite, fd: arg2},
	{name: "io_submit", number: unix.SYS_IO_SUBMIT, does: opWrite, requests: arg2},
	{name: "open", number: unix.SYS_OPEN, does: opCreate, fd: result, flags: arg1},
	{name: "openat", number: unix.SYS_OPENAT, does: opCreate, fd: result, flags: arg2},
	{name: "openat2", number: unix.SYS_OPENAT2, does: opCreate, fd: result},
	{name: "creat", number: unix.SYS_CREAT, does: opCreate, fd: result},
	{name: "link", number: unix.SYS_LINK, does: opCreate, path: arg1},
	{name: "linkat", number: unix.SYS_LINKAT, does: opCreate, fd: arg2, path: arg3},
	{name: "rename", number: unix.SYS_RENAME, does: opRename, path: arg1},
	{name: "renameat", number: unix.SYS_RENAMEAT, does: opRename, fd: arg2, path: arg3},
	{name: "renameat2", number: unix.SYS_RENAMEAT2, does: opRename, fd: arg2, path: arg3},
	{name: "unlink", number: unix.SYS_UNLINK, does: opUnlink, path: arg0},
	{name: "rmdir", number: unix.SYS_RMDIR, does: opUnlink, path: arg0},
	{name: "unlinkat", number: unix.SYS_UNLINKAT, does: opUnlink, fd: arg0, path: arg1},
	{name: "truncate", number: unix.SYS_TRUNCATE, does: opTruncate, path: arg0},
	{name: "ftruncate", number: unix.SYS_FTRUNCATE, does: opTruncate, fd: arg0},
}
