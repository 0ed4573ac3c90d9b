package probes

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"
)

const ringBytes = 256 << 10

// hit is what the program writes to the ring, and, for a freeze, to the slot.
type hit struct {
	At       uint64
	TID, PID uint32
	Function uint32
	Frozen   uint32
}

// Offsets in a hit.
const (
	hitAt, hitTask, hitFunction, hitFrozen, hitBytes = 0, 8, 16, 20, 24
)

// kernel is the eBPF program that every probe runs, and its maps.
type kernel struct {
	program *ebpf.Program
	hits    *ebpf.Map
	// armed is 1 for each function whose next call is to freeze.
	armed *ebpf.Map
	// slot holds the freeze in progress, for the watchdog. There is one at a time.
	slot *ebpf.Map
	// lost counts the hits for which the ring had no room.
	lost *ebpf.Map
}

func loadKernel() (*kernel, error) {
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		return nil, fmt.Errorf("finding this PID namespace: %w", err)
	}
	_ = rlimit.RemoveMemlock() // if it matters, making the maps fails
	k := &kernel{}
	for target, spec := range map[**ebpf.Map]*ebpf.MapSpec{
		&k.hits:  {Name: "hits", Type: ebpf.RingBuf, MaxEntries: ringBytes},
		&k.armed: {Name: "armed", Type: ebpf.Array, KeySize: 4, ValueSize: 4, MaxEntries: MaxSites},
		&k.slot:  {Name: "slot", Type: ebpf.Array, KeySize: 4, ValueSize: hitBytes, MaxEntries: 1},
		&k.lost:  {Name: "lost", Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1},
	} {
		var err error
		if *target, err = ebpf.NewMap(spec); err != nil {
			return nil, k.refused(err)
		}
	}
	var err error
	k.program, err = ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "qnemesis_probe", Type: ebpf.Kprobe, License: "Dual MIT/GPL", Instructions: k.instructions(&namespace),
	})
	if err != nil {
		return nil, k.refused(err)
	}
	return k, nil
}

func (k *kernel) refused(err error) error {
	k.close()
	if errors.Is(err, unix.EPERM) {
		return errors.New("eBPF is not permitted: it needs root, or CAP_BPF and CAP_SYS_ADMIN")
	}
	return fmt.Errorf("eBPF, which needs Linux 5.15: %w", err)
}

func (k *kernel) close() {
	k.program.Close()
	for _, m := range []*ebpf.Map{k.hits, k.armed, k.slot, k.lost} {
		m.Close()
	}
}

// Registers that outlive calls, and the stack.
const (
	probeContext, record, flag, slot = asm.R6, asm.R7, asm.R8, asm.R9
	stackTask, stackFunction         = -8, -12
)

func (k *kernel) instructions(namespace *unix.Stat_t) asm.Instructions {
	const kernelMinorBits = 20
	device := int64(unix.Major(namespace.Dev))<<kernelMinorBits | int64(unix.Minor(namespace.Dev))
	program := asm.Instructions{
		// A probe belongs to a file, so it also fires in other nodes that share the kernel.
		asm.Mov.Reg(probeContext, asm.R1),
		asm.LoadImm(asm.R1, device, asm.DWord),
		asm.LoadImm(asm.R2, int64(namespace.Ino), asm.DWord),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, stackTask),
		asm.Mov.Imm(asm.R4, 8),
		asm.FnGetNsCurrentPidTgid.Call(),
		asm.JNE.Imm(asm.R0, 0, "exit"),

		// Reserving first means that no freeze goes unreported.
		asm.LoadMapPtr(asm.R1, k.hits.FD()), asm.Mov.Imm(asm.R2, hitBytes), asm.Mov.Imm(asm.R3, 0),
		asm.FnRingbufReserve.Call(),
		asm.JEq.Imm(asm.R0, 0, "lost"),
		asm.Mov.Reg(record, asm.R0),
		asm.FnKtimeGetNs.Call(),
		asm.StoreMem(record, hitAt, asm.R0, asm.DWord),
		asm.LoadMem(asm.R1, asm.RFP, stackTask, asm.DWord),
		asm.StoreMem(record, hitTask, asm.R1, asm.DWord),
		asm.StoreImm(record, hitFrozen, 0, asm.Word),
		asm.Mov.Reg(asm.R1, probeContext),
		asm.FnGetAttachCookie.Call(),
		asm.StoreMem(record, hitFunction, asm.R0, asm.Word),
		asm.StoreMem(asm.RFP, stackFunction, asm.R0, asm.Word),
	}
	return append(append(program, k.freezeIfArmed()...),
		asm.Mov.Reg(asm.R1, record).WithSymbol("submit"), asm.Mov.Imm(asm.R2, 0),
		asm.FnRingbufSubmit.Call(),
		asm.Ja.Label("exit"),

		asm.LoadMapValue(asm.R1, k.lost.FD(), 0).WithSymbol("lost"), asm.Mov.Imm(asm.R2, 1),
		asm.StoreXAdd(asm.R1, asm.R2, asm.DWord),

		asm.Mov.Imm(asm.R0, 0).WithSymbol("exit"),
		asm.Return(),
	)
}

func (k *kernel) freezeIfArmed() asm.Instructions {
	// Without the constant, cilium/ebpf 0.22 encodes every atomic operation as an addition.
	takeSlot := asm.Xchg.Mem(slot, asm.R1, asm.Word, hitFrozen)
	takeSlot.Constant = int64(asm.Xchg >> 8)
	return asm.Instructions{
		asm.LoadMapPtr(asm.R1, k.armed.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, stackFunction),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "submit"),
		asm.Mov.Reg(flag, asm.R0),
		asm.LoadMem(asm.R1, flag, 0, asm.Word),
		asm.JEq.Imm(asm.R1, 0, "submit"),

		// Of several threads, the one that takes the slot freezes.
		asm.LoadMapValue(slot, k.slot.FD(), 0),
		asm.Mov.Imm(asm.R1, 1),
		takeSlot,
		asm.JNE.Imm(asm.R1, 0, "submit"),
		asm.Mov.Imm(asm.R1, int32(unix.SIGSTOP)),
		asm.FnSendSignal.Call(),
		asm.JEq.Imm(asm.R0, 0, "frozen"),
		asm.StoreImm(slot, hitFrozen, 0, asm.Word),
		asm.Ja.Label("submit"),

		asm.StoreImm(flag, 0, 0, asm.Word).WithSymbol("frozen"),
		asm.StoreImm(record, hitFrozen, 1, asm.Word),
		asm.LoadMem(asm.R1, record, hitTask, asm.DWord),
		asm.StoreMem(slot, hitTask, asm.R1, asm.DWord),
		asm.LoadMem(asm.R1, record, hitAt, asm.DWord),
		asm.StoreMem(slot, hitAt, asm.R1, asm.DWord),
	}
}
