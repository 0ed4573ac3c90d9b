package probes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"

	"github.com/cilium/ebpf"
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

// WatchFunctions probes the binaries that exist. It comes before Run.
func (p *Probes) WatchFunctions() (err error) {
	if p.config.Query.Auto {
		if p.survey, err = newSurvey(p.kernel); err != nil {
			return err
		}
		p.Learn(p.config.Known)
	}
	if p.uprobe, err = p.kernel.functionProgram(ebpf.AttachNone, everyEvent); err != nil {
		return fmt.Errorf("uprobes, which need Linux 5.15: %w", err)
	}
	p.AddBinaries(p.config.Binaries)
	p.refresh()
	return nil
}

// AddBinaries has more files probed, within a moment.
func (p *Probes) AddBinaries(paths []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, path := range paths {
		if p.uprobe != nil && !slices.Contains(p.added, path) {
			p.added = append(p.added, path)
		}
	}
}

// refresh probes each binary that is new, once it has stopped changing.
func (p *Probes) refresh() {
	p.mu.Lock()
	fresh := p.added[len(p.binaries):]
	p.mu.Unlock()
	for _, path := range fresh {
		info, _ := os.Stat(path)
		p.binaries = append(p.binaries, &target{path: path, seen: info})
	}
	changed := false
	for _, b := range p.binaries {
		info, err := os.Stat(b.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.sink.Problem("functions: %v", err)
		}
		settled := sameContent(info, b.seen)
		b.seen = info
		if settled && !sameContent(info, b.probed) {
			p.detach(b)
			b.probed = info
			if err := p.attach(b); err != nil {
				p.sink.Problem("functions: %v", err)
			}
			changed = true
			debug.FreeOSMemory() // symbol tables are large, and no longer needed
		}
	}
	if changed {
		p.reportMisses()
	}
	if p.survey != nil {
		if old := p.survey.prune(); len(old) > 0 {
			p.background.Go(func() { closeAll(old) })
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
	refusals, probed := map[string][]string{}, 0
	if p.survey != nil {
		probed = p.survey.attach(b, executable, slices.DeleteFunc(slices.Clone(found.Sites), func(s symbols.Site) bool { return !s.Chosen }))
	}
	asked := slices.DeleteFunc(found.Sites, func(s symbols.Site) bool { return s.Chosen })
	for i, site := range asked {
		switch err := p.attachSite(b, executable, site); {
		case err == nil:
			probed++
		case errors.Is(err, errFull):
			p.sink.Problem("functions: left out %d of the %d sites in %s: the limit is %d", len(asked)-i, len(asked), b.path, MaxSites)
			return nil
		default:
			refusals[err.Error()] = append(refusals[err.Error()], site.Name)
		}
	}
	for reason, names := range refusals {
		p.sink.Problem("functions: the kernel refused %d probes in %s, such as %s: %s", len(names), b.path, names[0], reason)
	}
	p.config.Probed(b.path, probed)
	return nil
}

var errFull = errors.New("there is no room for another probe")

// attachSite takes the lock for one site at a time, so that events and freezes go on meanwhile.
func (p *Probes) attachSite(b *target, executable *link.Executable, site symbols.Site) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	kind := functionPrefix + site.Name
	id := idOf(kind)
	if p.functions[id] == nil && len(p.functions) < MaxSites {
		p.functions[id] = &function{kind: kind}
	}
	a := attachment{binary: b, function: p.functions[id]}
	switch {
	case a.function == nil || len(p.attachments) == MaxSites:
		return errFull
	case a.function.off:
		return nil
	}
	if a.Link, err = executable.Uprobe("", p.uprobe, &link.UprobeOptions{Address: site.Offset, Cookie: uint64(id)}); err == nil {
		p.attachments = append(p.attachments, a)
	}
	return err
}

// reportMisses names what was found in none of the binaries.
func (p *Probes) reportMisses() {
	for _, miss := range p.binaries[0].misses {
		if !slices.ContainsFunc(p.binaries, func(b *target) bool { return !slices.Contains(b.misses, miss) }) {
			p.sink.Problem("functions: %s", miss)
		}
	}
}

// detach removes all of a binary's probes.
func (p *Probes) detach(b *target) {
	if p.survey != nil {
		closeAll(p.survey.remove(func(g *group) bool { return g.binary == b }))
	}
	p.detachWhere(func(a attachment) bool { return a.binary == b })
}

func (p *Probes) detachWhere(unwanted func(attachment) bool) {
	p.mu.Lock()
	removed := slices.DeleteFunc(slices.Clone(p.attachments), func(a attachment) bool { return !unwanted(a) })
	p.attachments = slices.DeleteFunc(p.attachments, unwanted)
	p.mu.Unlock()
	closeAll(removed)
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
