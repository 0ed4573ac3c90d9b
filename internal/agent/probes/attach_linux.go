package probes

import (
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/cilium/ebpf/link"

	"qnemesis/internal/agent/symbols"
)

// target is a file to probe. Probes stay with a file through restarts of its
// processes, but a test that installs the system makes a new file.
type target struct {
	path string
	// seen is the file at the last look, and probed the one that has the probes.
	seen, probed os.FileInfo
	misses       []string
}

// attachment is one uprobe.
type attachment struct {
	link.Link
	binary   *target
	function *function
}

func sameContent(a, b os.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// refresh probes each binary that is new, once it has stopped changing.
func (p *Probes) refresh() {
	for _, b := range p.binaries {
		info, err := os.Stat(b.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.sink.Problem("functions: %v", err)
		}
		settled := sameContent(info, b.seen)
		b.seen = info
		if settled && !sameContent(info, b.probed) {
			p.detachWhere(func(a attachment) bool { return a.binary == b })
			b.probed = info
			if err := p.attach(b); err != nil {
				p.sink.Problem("functions: %v", err)
			}
			p.reportMisses()
			debug.FreeOSMemory() // symbol tables are large, and no longer needed
		}
	}
}

func (p *Probes) attach(b *target) error {
	found, err := symbols.Find(b.path, p.config.Query)
	if err != nil {
		return err
	}
	b.misses = found.Misses
	executable, err := link.OpenExecutable(b.path)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	refusals := map[string][]string{}
	for i, site := range found.Sites {
		f := p.function(functionPrefix + site.Name)
		if f == nil || len(p.attachments) == MaxSites {
			p.sink.Problem("functions: left out %d of the %d sites in %s: the limit is %d", len(found.Sites)-i, len(found.Sites), b.path, MaxSites)
			break
		}
		if f.off {
			continue
		}
		probe, err := executable.Uprobe("", p.uprobe, &link.UprobeOptions{Address: site.Offset, Cookie: uint64(idOf(f.kind))})
		if err != nil {
			refusals[err.Error()] = append(refusals[err.Error()], site.Name)
			continue
		}
		p.attachments = append(p.attachments, attachment{probe, b, f})
	}
	for reason, names := range refusals {
		p.sink.Problem("functions: the kernel refused %d probes in %s, such as %s: %s", len(names), b.path, names[0], reason)
	}
	return nil
}

// function returns the function with a kind, adding it if there is room.
func (p *Probes) function(kind string) *function {
	id := idOf(kind)
	if p.functions[id] == nil && len(p.functions) < MaxSites {
		p.functions[id] = &function{kind: kind}
	}
	return p.functions[id]
}

// reportMisses names what was found in none of the binaries.
func (p *Probes) reportMisses() {
	for _, miss := range p.binaries[0].misses {
		if !slices.ContainsFunc(p.binaries, func(b *target) bool { return !slices.Contains(b.misses, miss) }) {
			p.sink.Problem("functions: %s", miss)
		}
	}
}

// detachWhere removes probes all at once, since the kernel makes each removal wait.
func (p *Probes) detachWhere(unwanted func(attachment) bool) {
	var closing sync.WaitGroup
	p.mu.Lock()
	p.attachments = slices.DeleteFunc(p.attachments, func(a attachment) bool {
		if unwanted(a) {
			closing.Go(func() { a.Close() })
		}
		return unwanted(a)
	})
	p.mu.Unlock()
	closing.Wait()
}

// Missing lists the binaries that don't exist.
func (p *Probes) Missing() (missing []string) {
	for _, path := range p.config.Binaries {
		if _, err := os.Stat(path); err != nil {
			missing = append(missing, "functions: there is no "+path)
		}
	}
	return missing
}
