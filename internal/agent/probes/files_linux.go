package probes

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"

	"qnemesis/internal/agent/observe"
)

const (
	maxFileKinds = 120
	maxPrograms  = 64
	// programBytes holds the start of an executable's name.
	programBytes = 32
	// tableSteps is the offset of Steps in tables.
	tableSteps = 512
	tableBytes = tableSteps + shapeStates*256<<stepShift
)

// tables is what the program for files looks up.
type tables struct {
	IsFileCall [tableSteps]bool
	Steps      [shapeStates][256]step
}

// files is the eBPF program that reports file operations, and its own maps.
type files struct {
	links []link.Link
	// programs has the names of the database's executables, and repeats a kindID by stackRepeat.
	programs, repeats, tables, scratch *ebpf.Map
	kinds                              *observe.Kinds
}

// WatchFiles reports the file operations of the programs given to AddProgram. It comes before Run.
func (p *Probes) WatchFiles() error {
	if fileCalls == nil {
		return errors.New("file operations are seen only on x86-64")
	}
	defer debug.FreeOSMemory() // the kernel's types are large, and no longer needed
	f := &files{kinds: observe.NewKinds(filePrefix, maxFileKinds, p.sink)}
	if err := f.attach(p.kernel); err != nil {
		f.close()
		return fmt.Errorf("tracing system calls, which needs a kernel with BTF: %w", err)
	}
	p.files = f
	return nil
}

func (f *files) attach(k *kernel) error {
	err := makeMaps(map[**ebpf.Map]*ebpf.MapSpec{
		&f.programs: {Name: "programs", Type: ebpf.Hash, KeySize: programBytes, ValueSize: 1, MaxEntries: maxPrograms},
		&f.repeats:  {Name: "repeats", Type: ebpf.LRUHash, KeySize: 8, ValueSize: 8, MaxEntries: repeatedFiles},
		&f.tables:   {Name: "tables", Type: ebpf.Array, KeySize: 4, ValueSize: tableBytes, MaxEntries: 1},
		&f.scratch:  {Name: "scratch", Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: scratchBytes, MaxEntries: 1},
	})
	if err != nil {
		return err
	}
	filled := tables{Steps: shapeSteps()}
	for _, call := range fileCalls {
		filled.IsFileCall[call.number] = true
	}
	if err := f.tables.Put(uint32(0), &filled); err != nil {
		return err
	}
	var structs layout
	structs.types, structs.err = btf.LoadKernelSpec()
	instructions := f.instructions(k, &structs)
	if structs.err != nil {
		return structs.err
	}
	if f.attachToEachCall(instructions) == nil {
		return nil
	}
	f.detach()
	return f.attachToAllCalls(instructions)
}

// attachToEachCall needs tracefs. The machine's other system calls then cost far less, and no more for several agents than for one.
func (f *files) attachToEachCall(instructions code) error {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "qnemesis_files", Type: ebpf.TracePoint, License: license, Instructions: instructions})
	if err != nil {
		return err
	}
	defer program.Close() // the links keep it
	for _, call := range fileCalls {
		attached, err := link.Tracepoint("syscalls", "sys_exit_"+call.name, program, nil)
		if err != nil {
			return err
		}
		f.links = append(f.links, attached)
	}
	return nil
}

func (f *files) attachToAllCalls(instructions code) error {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "qnemesis_files", Type: ebpf.Tracing, AttachType: ebpf.AttachTraceRawTp, AttachTo: "sys_exit",
		License: license, Instructions: instructions,
	})
	if err != nil {
		return err
	}
	defer program.Close() // the link keeps it
	attached, err := link.AttachTracing(link.TracingOptions{Program: program})
	if err == nil {
		f.links = append(f.links, attached)
	}
	return err
}

func (f *files) detach() {
	closeAll(f.links)
	f.links = nil
}

func (f *files) close() {
	f.detach()
	for _, m := range []*ebpf.Map{f.programs, f.repeats, f.tables, f.scratch} {
		m.Close()
	}
}

// shells also run the test's own commands, which must be neither reported nor frozen.
var shells = []string{"sh", "bash", "dash", "zsh", "busybox"}

// AddProgram says that an executable, by its name or path, is the database's.
func (p *Probes) AddProgram(executable string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := filepath.Base(executable)
	switch {
	case p.files == nil || p.closed:
	case slices.Contains(shells, name):
		p.sink.Problem("files: none are seen of %s, which is a shell; name the program that it starts", name)
	default:
		var key [programBytes]byte
		copy(key[:programBytes-1], name)
		if err := p.files.programs.Put(key, true); err != nil {
			p.sink.Problem("files: none are seen of %s: %v", name, err)
		}
	}
}
