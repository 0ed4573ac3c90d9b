package agentbench_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"qnemesis/internal/agent/symbols"
)

// stop is a time at which a database's process was found stopped, and where its threads stood.
type stop struct {
	at   time.Time
	node string
	// places are where those stood that were in no system call, and calls the file operations that others were returning from.
	places []place
	calls  []fileCall
}

type place struct {
	// sites reads the probes of its binary. That takes seconds, so it waits until the watching is over.
	sites  func() []symbols.Site
	offset uint64
}

// fileName begins the name of a stripped function. Its binary is read here under another.
var fileName = regexp.MustCompile(`^[^+]*\+0x`)

func (p place) isJustPast(function string) bool {
	return slices.ContainsFunc(p.sites(), func(site symbols.Site) bool {
		return fileName.ReplaceAllString(site.Name, "") == fileName.ReplaceAllString(function, "") &&
			site.Offset <= p.offset && p.offset <= site.Offset+pastProbe
	})
}

// fileCall has no file if the call names it by a path.
type fileCall struct{ operation, file string }

// pastProbe is the length of the longest instruction, which a thread runs before it stops.
const pastProbe = 15

var (
	callsOnDescriptors = map[int]string{
		unix.SYS_WRITE: "write", unix.SYS_PWRITE64: "write", unix.SYS_WRITEV: "write", unix.SYS_PWRITEV: "write", unix.SYS_PWRITEV2: "write",
		unix.SYS_SENDFILE: "write", unix.SYS_FSYNC: "sync", unix.SYS_FDATASYNC: "sync", unix.SYS_FTRUNCATE: "truncate",
	}
	otherCalls = map[int][]string{
		unix.SYS_OPEN: {"create", "truncate"}, unix.SYS_OPENAT: {"create", "truncate"}, unix.SYS_LINK: {"create"}, unix.SYS_LINKAT: {"create"},
		unix.SYS_RENAME: {"rename"}, unix.SYS_RENAMEAT: {"rename"}, unix.SYS_RENAMEAT2: {"rename"},
		unix.SYS_UNLINK: {"unlink"}, unix.SYS_UNLINKAT: {"unlink"}, unix.SYS_RMDIR: {"unlink"},
		unix.SYS_IO_SUBMIT: {"write"}, unix.SYS_SPLICE: {"write"}, unix.SYS_COPY_FILE_RANGE: {"write"},
	}
)

// isAt reports whether a thread stood at an event of a kind.
func (s stop) isAt(kind string) bool {
	if function, is := strings.CutPrefix(kind, "fn:"); is {
		return slices.ContainsFunc(s.places, func(p place) bool { return p.isJustPast(function) })
	}
	operation, shape, _ := strings.Cut(strings.TrimPrefix(kind, "file:"), " ")
	return slices.ContainsFunc(s.calls, func(c fileCall) bool { return c.operation == operation && hasShape(c.file, shape) })
}

func hasShape(file, shape string) bool {
	if file == "" {
		return true
	}
	shape, name := strings.TrimSuffix(shape, "/"), path.Base(file)
	if strings.Contains(shape, "/") {
		name = path.Base(path.Dir(file)) + "/" + name
	}
	matched, _ := path.Match(shape, name)
	return matched
}

// looksAtAStop is more than one, since not all threads stop at once.
const looksAtAStop = 5

type stopWatcher struct {
	stops []stop
	looks map[standstill]int
	sites map[uint64]func() []symbols.Site // by inode
}

// standstill tells stops apart by the time that the process has run, since it may be resumed and frozen between two looks.
type standstill struct {
	pid int
	ran string
}

func (w *stopWatcher) look(databases []*process) {
	now := map[standstill]int{}
	for _, p := range databases {
		if !strings.Contains(p.read("task/"+strconv.Itoa(p.PID)+"/stat"), ") T ") {
			continue
		}
		this := standstill{p.PID, p.read("schedstat")}
		if now[this] = w.looks[this] + 1; now[this] <= looksAtAStop {
			w.record(p)
		}
	}
	w.looks = now
}

func (w *stopWatcher) record(p *process) {
	found := stop{at: time.Now(), node: p.read("root/etc/hostname")}
	threads, _ := procfs.AllThreads(p.PID)
	var counters []uint64
	for _, thread := range threads {
		// The call's number or -1, its arguments, the stack pointer and the program counter.
		fields := strings.Fields(p.read("task/" + strconv.Itoa(thread.PID) + "/syscall"))
		if len(fields) < 3 {
			continue
		}
		number, _ := strconv.Atoi(fields[0])
		if operation, known := callsOnDescriptors[number]; known {
			descriptor, _ := strconv.ParseUint(fields[1], 0, 32)
			if file, err := os.Readlink(p.path("fd/" + strconv.FormatUint(descriptor, 10))); err == nil {
				found.calls = append(found.calls, fileCall{operation, strings.TrimSuffix(file, " (deleted)")})
			}
		}
		for _, operation := range otherCalls[number] {
			found.calls = append(found.calls, fileCall{operation: operation})
		}
		if counter, _ := strconv.ParseUint(fields[len(fields)-1], 0, 64); number < 0 {
			stack, _ := strconv.ParseUint(fields[1], 0, 64)
			counters = append(counters, counter, p.interruptedAt(stack))
		}
	}
	found.places = w.placesOf(p, counters)
	w.stops = append(w.stops, found)
}

// interruptedAt is where a thread stood, if it stopped on the threshold of a signal's handler, as Go's do when they are preempted.
func (p *process) interruptedAt(stack uint64) uint64 {
	const counterInFrame = 176 // rt_sigframe's uc.uc_mcontext.ip
	var word [8]byte
	into := []unix.Iovec{{Base: &word[0], Len: uint64(len(word))}}
	_, _ = unix.ProcessVMReadv(p.PID, into, []unix.RemoteIovec{{Base: uintptr(stack + counterInFrame), Len: len(word)}}, 0) // it may have ended
	return binary.NativeEndian.Uint64(word[:])
}

func (w *stopWatcher) placesOf(p *process, counters []uint64) (places []place) {
	if len(counters) == 0 {
		return nil
	}
	mappings, _ := p.ProcMaps()
	for _, counter := range counters {
		at := slices.IndexFunc(mappings, func(m *procfs.ProcMap) bool { return uint64(m.StartAddr) <= counter && counter < uint64(m.EndAddr) })
		if at < 0 {
			continue
		}
		mapping := mappings[at]
		if w.sites[mapping.Inode] == nil {
			program, err := os.Open(p.path("root" + mapping.Pathname))
			if err != nil {
				continue // a JVM's own code has no file
			}
			w.sites[mapping.Inode] = sync.OnceValue(func() []symbols.Site {
				defer program.Close()
				chosen, _ := symbols.Find(fmt.Sprint("/proc/self/fd/", program.Fd()), symbols.Query{Auto: true})
				return chosen.Sites
			})
		}
		places = append(places, place{w.sites[mapping.Inode], counter - uint64(mapping.StartAddr) + uint64(mapping.Offset)})
	}
	return places
}
