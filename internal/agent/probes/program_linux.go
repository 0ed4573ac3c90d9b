package probes

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"
)

const (
	ringBytes = 1 << 20
	license   = "Dual MIT/GPL"
	maxArmed  = 1024
	// pastKinds is far over the number of kinds, since the kernel evicts from such a map before it is full.
	pastKinds = 16 << 10

	// A thinned kind gives its first few events in each period.
	periodBits      = 27 // 134 ms
	eventsPerPeriod = 4
)

// thinning is a power of two: after those first events, one in so many is given.
type thinning int32

const (
	everyEvent thinning = 1
	// A chosen function that is called thousands of times in a moment must be seen to be hot.
	someEvents thinning = 32
	fewEvents  thinning = 1 << 30
)

// hit is what a program writes to the ring, and, for a freeze, to the slot.
type hit struct {
	At       uint64
	TID, PID uint32
	Kind     kindID
	// Tripped is 1 if the kind was armed, and Frozen if the process was then stopped.
	Frozen, Tripped uint32
}

// trap is an armed kind.
type trap struct {
	Action uint64
	// After is 0, or a kind that must have happened at most Within before.
	After  kindID
	Within uint64
}

// What a trap does. Tripping sets it to spent.
const spent, tell, stop = 0, 1, 2

// past is when a kind last happened, and how often in that period.
type past struct {
	At            uint64
	Period, Count uint32
}

// Offsets in those structs.
const (
	hitAt, hitTask, hitKind, hitFrozen, hitTripped, hitBytes = 0, 8, 16, 24, 28, 32
	trapAction, trapAfter, trapWithin, trapBytes             = 0, 8, 16, 24
	pastAt, pastPeriod, pastCount, pastBytes                 = 0, 8, 12, 16
)

// kernel is the maps that the eBPF programs share, and the code that they have in common.
type kernel struct {
	namespace unix.Stat_t
	hits      *ebpf.Map
	// armed has a trap, and pasts a past, by kindID.
	armed, pasts *ebpf.Map
	// slot holds the freeze in progress, for the watchdog. There is one at a time.
	slot *ebpf.Map
	// lost counts the hits for which the ring had no room.
	lost *ebpf.Map
}

func loadKernel() (*kernel, error) {
	k := &kernel{}
	if err := unix.Stat("/proc/self/ns/pid", &k.namespace); err != nil {
		return nil, fmt.Errorf("finding this PID namespace: %w", err)
	}
	_ = rlimit.RemoveMemlock() // if it matters, making the maps fails
	err := makeMaps(map[**ebpf.Map]*ebpf.MapSpec{
		&k.hits:  {Name: "hits", Type: ebpf.RingBuf, MaxEntries: ringBytes},
		&k.armed: {Name: "armed", Type: ebpf.Hash, KeySize: 8, ValueSize: trapBytes, MaxEntries: maxArmed},
		&k.pasts: {Name: "pasts", Type: ebpf.LRUHash, KeySize: 8, ValueSize: pastBytes, MaxEntries: pastKinds},
		&k.slot:  {Name: "slot", Type: ebpf.Array, KeySize: 4, ValueSize: hitBytes, MaxEntries: 1},
		&k.lost:  {Name: "lost", Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1},
	})
	if err != nil {
		return nil, k.refused(err)
	}
	return k, nil
}

func makeMaps(specs map[**ebpf.Map]*ebpf.MapSpec) (err error) {
	for target, spec := range specs {
		if *target, err = ebpf.NewMap(spec); err != nil {
			return err
		}
	}
	return nil
}

func (k *kernel) refused(err error) error {
	k.close()
	if errors.Is(err, unix.EPERM) {
		return errors.New("eBPF is not permitted: it needs root, or CAP_BPF and CAP_SYS_ADMIN")
	}
	return fmt.Errorf("eBPF, which needs Linux 5.15: %w", err)
}

func (k *kernel) close() {
	for _, m := range []*ebpf.Map{k.hits, k.armed, k.pasts, k.slot, k.lost} {
		m.Close()
	}
}

// The stack. What lies below stackFree is each program's own.
const stackTask, stackKind, stackAction, stackPast, stackFree = -8, -16, -24, -40, -40

// Registers of the common code. It leaves R6 alone.
const record, tripped, slot = asm.R7, asm.R8, asm.R9

type code = asm.Instructions

func labelled(label string, block code) code {
	block[0] = block[0].WithSymbol(label)
	return block
}

// pointAt sets a register to base plus offset.
func pointAt(dst, base asm.Register, offset int32) code {
	return code{asm.Mov.Reg(dst, base), asm.Add.Imm(dst, offset)}
}

// lookUp leaves in R0 the value for the key at base plus offset, or 0.
func lookUp(m *ebpf.Map, base asm.Register, offset int32) code {
	return append(pointAt(asm.R2, base, offset), asm.LoadMapPtr(asm.R1, m.FD()), asm.FnMapLookupElem.Call())
}

// functionProgram is what every uprobe runs. Its cookie is the kind.
func (k *kernel) functionProgram(attach ebpf.AttachType, thin thinning) (*ebpf.Program, error) {
	return ebpf.NewProgram(&ebpf.ProgramSpec{Name: "qnemesis_probe", Type: ebpf.Kprobe, AttachType: attach, License: license, Instructions: slices.Concat(
		code{asm.Mov.Reg(asm.R6, asm.R1)},
		k.onlyThisNode(),
		code{asm.Mov.Reg(asm.R1, asm.R6), asm.FnGetAttachCookie.Call(), asm.StoreMem(asm.RFP, stackKind, asm.R0, asm.DWord)},
		k.checkTrap(), k.remember(thin), k.report(0, thin != everyEvent),
	)})
}

// onlyThisNode exits in other nodes that share the kernel. Otherwise it sets stackTask.
func (k *kernel) onlyThisNode() code {
	const kernelMinorBits = 20
	device := int64(unix.Major(k.namespace.Dev))<<kernelMinorBits | int64(unix.Minor(k.namespace.Dev))
	return append(pointAt(asm.R3, asm.RFP, stackTask),
		asm.LoadImm(asm.R1, device, asm.DWord),
		asm.LoadImm(asm.R2, int64(k.namespace.Ino), asm.DWord),
		asm.Mov.Imm(asm.R4, 8),
		asm.FnGetNsCurrentPidTgid.Call(),
		asm.JNE.Imm(asm.R0, 0, "exit"),
	)
}

// checkTrap reads the time. It points tripped at the trap that stackKind trips, if any, and sets stackAction.
func (k *kernel) checkTrap() code {
	return slices.Concat(
		code{
			asm.FnKtimeGetNs.Call(),
			asm.StoreMem(asm.RFP, stackPast+pastAt, asm.R0, asm.DWord),
		},
		lookUp(k.armed, asm.RFP, stackKind),
		code{
			asm.JEq.Imm(asm.R0, 0, "unarmed"),
			asm.Mov.Reg(tripped, asm.R0),
			asm.LoadMem(asm.R1, tripped, trapAction, asm.DWord),
			asm.StoreMem(asm.RFP, stackAction, asm.R1, asm.DWord),
			asm.JEq.Imm(asm.R1, spent, "unarmed"),
			asm.LoadMem(asm.R1, tripped, trapAfter, asm.DWord),
			asm.JEq.Imm(asm.R1, 0, "remember"),
		},
		lookUp(k.pasts, tripped, trapAfter),
		code{
			asm.JEq.Imm(asm.R0, 0, "unarmed"),
			asm.LoadMem(asm.R1, asm.RFP, stackPast+pastAt, asm.DWord),
			asm.LoadMem(asm.R2, asm.R0, pastAt, asm.DWord), asm.Sub.Reg(asm.R1, asm.R2),
			asm.LoadMem(asm.R2, tripped, trapWithin, asm.DWord),
			asm.JLE.Reg(asm.R1, asm.R2, "remember"),
			asm.Mov.Imm(tripped, 0).WithSymbol("unarmed"),
		})
}

// remember keeps the kind's past. It exits at an event too many, unless that trips a trap.
func (k *kernel) remember(thin thinning) code {
	known := code{
		asm.LoadMem(asm.R1, asm.RFP, stackPast+pastAt, asm.DWord),
		asm.StoreMem(asm.R0, pastAt, asm.R1, asm.DWord),
	}
	if thin != everyEvent {
		known = append(known,
			asm.RSh.Imm(asm.R1, periodBits),
			asm.LoadMem(asm.R2, asm.R0, pastPeriod, asm.Word),
			asm.LoadMem(asm.R3, asm.R0, pastCount, asm.Word),
			asm.JEq.Reg32(asm.R1, asm.R2, "count"),
			asm.StoreMem(asm.R0, pastPeriod, asm.R1, asm.Word),
			asm.Mov.Imm(asm.R3, 0),
			asm.Add.Imm(asm.R3, 1).WithSymbol("count"),
			asm.StoreMem(asm.R0, pastCount, asm.R3, asm.Word),
			asm.JLE.Imm(asm.R3, eventsPerPeriod, "report"),
			asm.And.Imm(asm.R3, int32(thin-1)), asm.JEq.Imm(asm.R3, 0, "report"),
			asm.JEq.Imm(tripped, 0, "exit"),
		)
	}
	return slices.Concat(
		labelled("remember", lookUp(k.pasts, asm.RFP, stackKind)),
		code{asm.JEq.Imm(asm.R0, 0, "first")}, known, code{asm.Ja.Label("report")},

		code{asm.Mov.Imm(asm.R4, 0).WithSymbol("first"), asm.StoreMem(asm.RFP, stackPast+pastPeriod, asm.R4, asm.DWord)},
		pointAt(asm.R2, asm.RFP, stackKind), pointAt(asm.R3, asm.RFP, stackPast),
		code{asm.LoadMapPtr(asm.R1, k.pasts.FD()), asm.FnMapUpdateElem.Call()},
	)
}

// report ends a program. It writes a hit to the ring, followed by detailBytes from where R6 points.
// A hit that trips a trap wakes the agent. One of a thinned kind otherwise waits for its next tick, as those can't fill the ring.
func (k *kernel) report(detailBytes int16, thinned bool) code {
	var wake int32
	if thinned {
		wake = unix.BPF_RB_NO_WAKEUP
	}
	program := code{
		// Reserving first means that no freeze goes unreported.
		asm.LoadMapPtr(asm.R1, k.hits.FD()).WithSymbol("report"),
		asm.Mov.Imm(asm.R2, int32(hitBytes+detailBytes)), asm.Mov.Imm(asm.R3, 0),
		asm.FnRingbufReserve.Call(),
		asm.JEq.Imm(asm.R0, 0, "lost"),
		asm.Mov.Reg(record, asm.R0),
		asm.StoreImm(record, hitFrozen, 0, asm.Word),
		asm.StoreImm(record, hitTripped, 0, asm.Word),
	}
	program = slices.Concat(program,
		copyWord(record, hitAt, asm.RFP, stackPast+pastAt),
		copyWord(record, hitTask, asm.RFP, stackTask),
		copyWord(record, hitKind, asm.RFP, stackKind))
	for offset := int16(0); offset < detailBytes; offset += 8 {
		program = append(program, copyWord(record, hitBytes+offset, asm.R6, offset)...)
	}
	return append(append(program, k.trip()...),
		asm.Mov.Imm(asm.R2, unix.BPF_RB_FORCE_WAKEUP), asm.Ja.Label("wake"),
		asm.Mov.Imm(asm.R2, wake).WithSymbol("submit"),
		asm.Mov.Reg(asm.R1, record).WithSymbol("wake"), asm.FnRingbufSubmit.Call(),
		asm.Ja.Label("exit"),

		asm.LoadMapValue(asm.R1, k.lost.FD(), 0).WithSymbol("lost"), asm.Mov.Imm(asm.R2, 1),
		asm.StoreXAdd(asm.R1, asm.R2, asm.DWord),

		asm.Mov.Imm(asm.R0, 0).WithSymbol("exit"),
		asm.Return(),
	)
}

func copyWord(to asm.Register, toOffset int16, from asm.Register, fromOffset int16) code {
	return code{asm.LoadMem(asm.R1, from, fromOffset, asm.DWord), asm.StoreMem(to, toOffset, asm.R1, asm.DWord)}
}

func (k *kernel) trip() code {
	// Without the constant, cilium/ebpf 0.22 encodes every atomic operation as an addition.
	takeSlot := asm.Xchg.Mem(slot, asm.R1, asm.Word, hitFrozen)
	takeSlot.Constant = int64(asm.Xchg >> 8)
	return slices.Concat(
		code{
			asm.JEq.Imm(tripped, 0, "submit"),
			asm.LoadMem(asm.R1, asm.RFP, stackAction, asm.DWord),
			asm.JNE.Imm(asm.R1, stop, "spend"),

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
			asm.StoreImm(record, hitFrozen, 1, asm.Word).WithSymbol("frozen"),
		},
		copyWord(slot, hitTask, record, hitTask), copyWord(slot, hitAt, record, hitAt),
		code{
			asm.Mov.Imm(asm.R1, spent).WithSymbol("spend"),
			asm.StoreMem(tripped, trapAction, asm.R1, asm.DWord),
			asm.StoreImm(record, hitTripped, 1, asm.Word),
		})
}
