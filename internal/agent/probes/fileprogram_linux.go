package probes

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// The program for files runs as each system call returns. By then it is known whether the call worked,
// and a freeze takes hold at once, where one sent on entry would wait out a slow sync.

// register is an offset in x86-64's struct pt_regs, or 0 for none.
type register = int16

const (
	arg0, arg1, arg2, arg3, result register = 112, 104, 96, 56, 80
	callNumber, codeSegment        register = 120, 136
	segmentOf64Bits                         = 0x33
)

// fileCall says where a system call has its file: at fd, or at path, which may be relative to fd.
type fileCall struct {
	// name is its tracepoint's.
	name                      string
	number                    int32
	does                      operation
	fd, path, flags, requests register
}

// scratch points at this CPU's working space, which starts with a detail.
const scratch = asm.R6

const (
	scratchUserPath = detailBytes + 8*iota
	scratchName
	scratchFlags
	scratchMarks
	scratchShape

	scratchState = scratchMarks + marks
	scratchPath  = scratchShape + 264
	scratchBytes = scratchPath + nameBytes + unix.PathMax
	nameBytes    = 256
)

const stackWord, stackProgram = stackFree - 8, stackFree - 8 - programBytes

// Registers until the path is known.
const regs, object, fd, task = asm.R7, asm.R7, asm.R8, asm.R9

func (f *files) instructions(k *kernel, l *layout) code {
	return slices.Concat(
		k.onlyNearby(l), f.onlyFileCalls(), f.skipRepeats(k, l), f.onlyDatabase(l), k.onlyThisNode(),
		readArguments(), findFile(l), spellPath(l), f.shapePath(), hashDetail(), f.keepRepeat(),
		k.checkTrap(), k.remember(fewEvents), k.report(detailBytes, true),
	)
}

// onlyNearby sets task, and turns away other nodes' calls more cheaply than onlyThisNode does.
func (k *kernel) onlyNearby(l *layout) code {
	return slices.Concat(
		code{asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(task, asm.R0)},
		fromTask(asm.R1, l.of("task_struct.nsproxy"), l.of("nsproxy.pid_ns_for_children")),
		code{asm.LoadMem(asm.R1, asm.R1, int16(l.of("pid_namespace.ns.inum")), asm.Word), asm.JNE.Imm32(asm.R1, int32(k.namespace.Ino), "exit")},
	)
}

// onlyFileCalls sets regs. It doesn't read the program's context, which differs between the kinds of tracepoint.
func (f *files) onlyFileCalls() code {
	return code{
		asm.Mov.Reg(asm.R1, task), asm.FnTaskPtRegs.Call(), asm.Mov.Reg(regs, asm.R0),
		asm.LoadMem(asm.R2, regs, callNumber, asm.DWord),
		asm.JGE.Imm(asm.R2, tableSteps, "exit"),
		asm.LoadMapValue(asm.R3, f.tables.FD(), 0), asm.Add.Reg(asm.R3, asm.R2),
		asm.LoadMem(asm.R3, asm.R3, 0, asm.Byte),
		asm.JEq.Imm(asm.R3, 0, "exit"),
		asm.LoadMem(asm.R2, regs, result, asm.DWord),
		asm.JSLT.Imm(asm.R2, 0, "exit"),
	}
}

// onlyDatabase goes by the name of the executable, so that a new process counts from its first call.
func (f *files) onlyDatabase(l *layout) code {
	return slices.Concat(
		code{
			asm.LoadMem(asm.R1, regs, codeSegment, asm.Half),
			asm.JNE.Imm(asm.R1, segmentOf64Bits, "exit"), // 32-bit programs number their calls otherwise
		},
		zero(asm.RFP, stackProgram, programBytes),
		fromTask(asm.R3, l.of("task_struct.mm"), l.of("mm_struct.exe_file"), l.of("file.f_path.dentry"), l.of("dentry.d_name.name")),
		pointAt(asm.R1, asm.RFP, stackProgram),
		code{asm.Mov.Imm(asm.R2, programBytes), asm.FnProbeReadKernelStr.Call()},
		lookUp(f.programs, asm.RFP, stackProgram),
		code{asm.JEq.Imm(asm.R0, 0, "exit"), asm.StoreImm(asm.RFP, stackWord, 0, asm.Word)},
		lookUp(f.scratch, asm.RFP, stackWord),
		code{asm.JEq.Imm(asm.R0, 0, "exit"), asm.Mov.Reg(scratch, asm.R0)},
	)
}

// read loads from base plus offset, by a helper that gives 0 for a bad address.
func read(helper asm.BuiltinFunc, dst, base asm.Register, offset int32, size asm.Size) code {
	return slices.Concat(pointAt(asm.R3, base, offset), pointAt(asm.R1, asm.RFP, stackWord), code{
		asm.Mov.Imm(asm.R2, int32(size.Sizeof())), helper.Call(), asm.LoadMem(dst, asm.RFP, stackWord, size),
	})
}

// fromTask follows pointers whose types the verifier knows. It needs no helper, and so costs far less than follow.
func fromTask(dst asm.Register, offsets ...int32) (block code) {
	base := task
	for _, offset := range offsets {
		block, base = append(block, asm.LoadMem(dst, base, int16(offset), asm.DWord)), dst
	}
	return block
}

// openFile points dst at the struct file of fd, which it spoils.
func openFile(dst asm.Register, l *layout) code {
	return slices.Concat(
		fromTask(dst, l.of("task_struct.files"), l.of("files_struct.fdt")),
		code{
			asm.LoadMem(asm.R1, dst, int16(l.of("fdtable.max_fds")), asm.Word), asm.JGE.Reg(fd, asm.R1, "exit"),
			asm.LoadMem(dst, dst, int16(l.of("fdtable.fd")), asm.DWord), asm.LSh.Imm(fd, 3), asm.Add.Reg(dst, fd),
		},
		follow(dst, dst, 0),
	)
}

// follow goes along a chain of the kernel's pointers.
func follow(dst, base asm.Register, offsets ...int32) (block code) {
	for _, offset := range offsets {
		block, base = append(block, read(asm.FnProbeReadKernel, dst, base, offset, asm.DWord)...), dst
	}
	return block
}

// readArguments sets fd, the operation, scratchUserPath and scratchFlags.
func readArguments() code {
	block := append(zero(scratch, scratchUserPath, scratchMarks-scratchUserPath), asm.LoadMem(asm.R2, regs, callNumber, asm.DWord))
	var cases code
	for _, call := range fileCalls {
		label := fmt.Sprint("call ", call.number)
		block = append(block, asm.JEq.Imm(asm.R2, call.number, label))
		cases = append(cases, labelled(label, call.arguments())...)
	}
	return slices.Concat(block, code{asm.Ja.Label("exit")}, cases)
}

func (c fileCall) arguments() code {
	block := code{asm.Mov.Imm(asm.R1, int32(c.does)), asm.StoreMem(scratch, detailOperation, asm.R1, asm.DWord)}
	if c.path != 0 {
		block = append(block, copyWord(scratch, scratchUserPath, regs, c.path)...)
	}
	if c.flags != 0 {
		block = append(block, copyWord(scratch, scratchFlags, regs, c.flags)...)
	}
	switch {
	case c.requests != 0:
		block = append(block, c.firstRequest()...)
	case c.fd == 0:
		return append(block, asm.Ja.Label("working folder"))
	default:
		block = append(block, asm.LoadMem(fd, regs, c.fd, asm.Word))
	}
	if c.does == opWrite {
		block = append(block, asm.JLE.Imm(fd, int32(unix.Stderr), "exit")) // those are log lines
	}
	return append(block, asm.Ja.Label("descriptor"))
}

// firstRequest reads a struct iocb, and exits unless that is a write or a sync.
func (c fileCall) firstRequest() code {
	const command, descriptor = 16, 20
	const pwrite, fsync, fdatasync, pwritev = 1, 2, 3, 8
	return slices.Concat(
		code{asm.LoadMem(object, regs, c.requests, asm.DWord)},
		read(asm.FnProbeReadUser, object, object, 0, asm.DWord),
		read(asm.FnProbeReadUser, fd, object, descriptor, asm.Word),
		read(asm.FnProbeReadUser, asm.R1, object, command, asm.Half),
		code{
			asm.JEq.Imm(asm.R1, pwrite, "request"), asm.JEq.Imm(asm.R1, pwritev, "request"),
			asm.JLT.Imm(asm.R1, fsync, "exit"), asm.JGT.Imm(asm.R1, fdatasync, "exit"),
			asm.StoreImm(scratch, detailOperation, int64(opSync), asm.Word),
			asm.Mov.Imm(asm.R1, 0).WithSymbol("request"),
		})
}

// findFile points object at a struct path, and R8 at the entry of the folder. For a regular file it sets scratchName.
func findFile(l *layout) code {
	const wasCreated = 1 << 20 // FMODE_CREATED
	return slices.Concat(
		code{asm.JEq.Imm32(fd, unix.AT_FDCWD, "working folder").WithSymbol("descriptor")},
		openFile(object, l),
		follow(asm.R3, object, l.of("file.f_inode")),
		read(asm.FnProbeReadKernel, asm.R1, asm.R3, l.of("inode.i_mode"), asm.Half),
		code{
			asm.And.Imm(asm.R1, unix.S_IFMT),
			asm.LoadMem(asm.R2, scratch, scratchUserPath, asm.DWord),
			asm.JNE.Imm(asm.R2, 0, "open folder"),
			asm.LoadMem(asm.R2, scratch, detailOperation, asm.DWord),
			asm.JNE.Imm(asm.R2, int32(opSync), "file"),
			asm.JEq.Imm(asm.R1, unix.S_IFDIR, "open folder"),
			asm.JNE.Imm(asm.R1, unix.S_IFREG, "exit").WithSymbol("file"),
			asm.JNE.Imm(asm.R2, int32(opCreate), "name"),
		},
		// An open counts if it made the file, or emptied it.
		read(asm.FnProbeReadKernel, asm.R1, object, l.of("file.f_mode"), asm.Word),
		code{
			asm.JSet.Imm(asm.R1, wasCreated, "name"),
			asm.LoadMem(asm.R1, scratch, scratchFlags, asm.DWord), asm.And.Imm(asm.R1, unix.O_TRUNC),
			asm.JEq.Imm(asm.R1, 0, "exit"),
			asm.StoreImm(scratch, detailOperation, int64(opTruncate), asm.Word),
			asm.Add.Imm(object, l.of("file.f_path")).WithSymbol("name"),
		},
		follow(asm.R8, object, l.of("path.dentry")),
		follow(asm.R1, asm.R8, l.of("dentry.d_name.name")),
		code{asm.StoreMem(scratch, scratchName, asm.R1, asm.DWord)},
		follow(asm.R8, asm.R8, l.of("dentry.d_parent")),
		code{asm.Ja.Label("spell")},

		labelled("working folder", follow(object, task, l.of("task_struct.fs"))),
		code{
			asm.Add.Imm(object, l.of("fs_struct.pwd")), asm.Ja.Label("folder"),
			asm.Add.Imm(object, l.of("file.f_path")).WithSymbol("open folder"),
		},
		labelled("folder", follow(asm.R8, object, l.of("path.dentry"))),
	)
}

// spellPath writes the folder's name, a slash, and then the file's name or the call's path. R8 gets the length.
func spellPath(l *layout) code {
	const rest = asm.R7
	copied := func(label string, most int32) code {
		return code{asm.JSLE.Imm(asm.R0, 0, "exit").WithSymbol(label), asm.JSGT.Imm(asm.R0, most, "exit")}
	}
	return slices.Concat(
		labelled("spell", follow(object, object, l.of("path.mnt"))),
		// The kernel's own files hold settings, and no data.
		follow(asm.R1, object, l.of("vfsmount.mnt_sb"), l.of("super_block.s_magic")),
		code{
			asm.JEq.Imm(asm.R1, unix.PROC_SUPER_MAGIC, "exit"), asm.JEq.Imm(asm.R1, unix.SYSFS_MAGIC, "exit"),
			asm.JEq.Imm(asm.R1, unix.CGROUP2_SUPER_MAGIC, "exit"),
		},
		// The root of a mounted disk has its name only in the folder that it is mounted on.
		follow(asm.R1, object, l.of("vfsmount.mnt_root")),
		code{asm.JNE.Reg(asm.R1, asm.R8, "named folder")},
		follow(asm.R8, object, l.of("mount.mnt_mountpoint")-l.of("mount.mnt")),

		labelled("named folder", follow(asm.R3, asm.R8, l.of("dentry.d_name.name"))),
		pointAt(asm.R1, scratch, scratchPath),
		code{asm.Mov.Imm(asm.R2, nameBytes), asm.FnProbeReadKernelStr.Call()},
		copied("folder copied", nameBytes),
		pointAt(rest, scratch, scratchPath),
		code{
			asm.Mov.Reg(asm.R8, asm.R0), asm.Add.Reg(rest, asm.R8),
			asm.StoreImm(rest, -1, '/', asm.Byte), asm.StoreImm(rest, 0, 0, asm.Byte),

			asm.Mov.Reg(asm.R1, rest), asm.Mov.Imm(asm.R2, unix.PathMax),
			asm.LoadMem(asm.R3, scratch, scratchName, asm.DWord),
			asm.JEq.Imm(asm.R3, 0, "user's path"),
			asm.FnProbeReadKernelStr.Call(),
			asm.Ja.Label("copied"),
			asm.Mov.Imm(asm.R0, 1).WithSymbol("user's path"),
			asm.LoadMem(asm.R3, scratch, scratchUserPath, asm.DWord),
			asm.JEq.Imm(asm.R3, 0, "copied"),
			asm.FnProbeReadUserStr.Call(),
		},
		copied("copied", unix.PathMax),
		code{asm.Add.Reg(asm.R8, asm.R0)},
	)
}
