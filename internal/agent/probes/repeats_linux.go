package probes

import (
	"slices"

	"github.com/cilium/ebpf/asm"
)

// Nearly all of a busy database's calls are writes and syncs that go unreported: to sockets, or to a file
// whose kind is being thinned. This part of the program ends those before any name is read.

const (
	// repeatedFiles is how many have their kinds kept.
	repeatedFiles = 4096
	// stackRepeat stands for one of those calls, a process, a file and its name. For other calls it is 0.
	stackRepeat = stackProgram - 8
)

func (f *files) skipRepeats(k *kernel, l *layout) code {
	const file, isStream = asm.R6, 1 << 21 // FMODE_STREAM
	block := append(zero(asm.RFP, stackRepeat, 8), asm.LoadMem(asm.R2, regs, callNumber, asm.DWord))
	for _, call := range fileCalls {
		if call.fd == arg0 && (call.does == opWrite || call.does == opSync) {
			block = append(block, asm.JEq.Imm(asm.R2, call.number, "repeated call"))
		}
	}
	return slices.Concat(block,
		code{asm.Ja.Label("in full"), asm.LoadMem(fd, regs, arg0, asm.Word).WithSymbol("repeated call")},
		openFile(file, l),
		read(asm.FnProbeReadKernel, asm.R1, file, l.of("file.f_mode"), asm.Word),
		code{asm.JSet.Imm(asm.R1, isStream, "exit")},

		follow(file, file, l.of("file.f_path.dentry"), l.of("dentry.d_name.hash_len")), // the hash is of the folder too
		code{asm.LoadMem(asm.R1, task, int16(l.of("task_struct.tgid")), asm.Word), asm.LSh.Imm(asm.R1, 40)},
		code{asm.Xor.Reg(file, asm.R1), asm.LoadMem(asm.R1, regs, callNumber, asm.DWord), asm.Add.Reg(file, asm.R1)},
		code{asm.StoreMem(asm.RFP, stackRepeat, file, asm.DWord)},
		lookUp(f.repeats, asm.RFP, stackRepeat),
		code{asm.JEq.Imm(asm.R0, 0, "in full")},
		copyWord(asm.RFP, stackKind, asm.R0, 0),
		k.exitIfThinned("in full"),
		code{asm.Mov.Imm(asm.R1, 0).WithSymbol("in full")},
	)
}

// exitIfThinned does all that the common code would for an event too many of a kind that isn't armed. It spoils R6.
func (k *kernel) exitIfThinned(otherwise string) code {
	const known = asm.R6
	return slices.Concat(
		lookUp(k.armed, asm.RFP, stackKind),
		code{asm.JNE.Imm(asm.R0, 0, otherwise)},
		lookUp(k.pasts, asm.RFP, stackKind),
		code{
			asm.JEq.Imm(asm.R0, 0, otherwise), asm.Mov.Reg(known, asm.R0),
			asm.LoadMem(asm.R1, known, pastCount, asm.Word), asm.JLT.Imm(asm.R1, eventsPerPeriod, otherwise),
			asm.FnKtimeGetNs.Call(),
			asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, periodBits),
			asm.LoadMem(asm.R2, known, pastPeriod, asm.Word), asm.JNE.Reg32(asm.R1, asm.R2, otherwise),
			asm.StoreMem(known, pastAt, asm.R0, asm.DWord),
			asm.Ja.Label("exit"),
		},
	)
}

// keepRepeat notes stackKind for the file's next such calls.
func (f *files) keepRepeat() code {
	return slices.Concat(
		code{asm.LoadMem(asm.R1, asm.RFP, stackRepeat, asm.DWord), asm.JEq.Imm(asm.R1, 0, "kept")},
		pointAt(asm.R2, asm.RFP, stackRepeat), pointAt(asm.R3, asm.RFP, stackKind),
		code{
			asm.Mov.Imm(asm.R4, 0), asm.LoadMapPtr(asm.R1, f.repeats.FD()), asm.FnMapUpdateElem.Call(),
			asm.Mov.Imm(asm.R1, 0).WithSymbol("kept"),
		},
	)
}
