package probes

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"

	"qnemesis/internal/agent/folding"
	"qnemesis/internal/agent/observe"
	"qnemesis/internal/agent/symbols"
	"qnemesis/internal/protocol"
)

const (
	// sitesPerLink is a balance: removing a link takes a while, and so does remaking one without its hot sites.
	sitesPerLink = 256
	pruneEvery   = 400 * time.Millisecond
)

// survey probes the functions that the agent chose, and folds their calls into events.
type survey struct {
	program *ebpf.Program
	// These belong to whoever refreshes. drops is the folder's count when the groups were last pruned.
	groups []*group
	pruned time.Duration
	drops  int

	mu     sync.Mutex
	kinds  map[kindID]string
	folder folding.Folder
}

// group is sites that are attached and removed together.
type group struct {
	link.Link
	binary     *target
	executable *link.Executable
	sites      []symbols.Site
}

func newSurvey(k *kernel) (*survey, error) {
	// Older uprobes take 60 ms each to remove, one at a time for the whole machine.
	if err := features.HaveBPFLinkUprobeMulti(); err != nil {
		return nil, fmt.Errorf("choosing them needs Linux 6.6, and naming them only 5.15: %w", err)
	}
	program, err := k.functionProgram(ebpf.AttachTraceUprobeMulti, someEvents)
	return &survey{program: program, kinds: map[kindID]string{}}, err
}

// attach returns how many of the sites it probes.
func (s *survey) attach(b *target, executable *link.Executable, sites []symbols.Site) (probed int) {
	s.mu.Lock()
	for _, site := range sites {
		kind := functionPrefix + site.Name
		s.kinds[idOf(kind)] = kind
		s.folder.Add(folding.Function{Kind: kind, Rank: site.Rank, Deed: site.Deed})
	}
	s.mu.Unlock()
	for some := range slices.Chunk(s.notDropped(sites), sitesPerLink) {
		probed += s.link(group{binary: b, executable: executable, sites: some})
	}
	return probed
}

func (s *survey) notDropped(sites []symbols.Site) []symbols.Site {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(sites), func(site symbols.Site) bool { return s.folder.Dropped(functionPrefix + site.Name) })
}

// link halves a group that is refused, since one instruction that can't be probed fails them all.
func (s *survey) link(g group) (probed int) {
	var options link.UprobeMultiOptions
	for _, site := range g.sites {
		options.Addresses, options.Cookies = append(options.Addresses, site.Offset), append(options.Cookies, uint64(idOf(functionPrefix+site.Name)))
	}
	var err error
	if g.Link, err = g.executable.UprobeMulti(nil, s.program, &options); err == nil {
		s.groups = append(s.groups, &g)
		return len(g.sites)
	}
	if len(g.sites) < 2 {
		return 0
	}
	rest := g
	g.sites, rest.sites = g.sites[:len(g.sites)/2], g.sites[len(g.sites)/2:]
	return s.link(g) + s.link(rest)
}

// prune remakes the groups that have dropped functions. The old ones, which it returns, still have to be closed.
func (s *survey) prune() (old []*group) {
	s.mu.Lock()
	drops := s.folder.Drops()
	s.mu.Unlock()
	if drops == s.drops || observe.Now() < s.pruned+pruneEvery {
		return nil
	}
	// A file that has changed has its functions elsewhere.
	old = s.remove(func(g *group) bool {
		return sameContent(g.binary.seen, g.binary.probed) && len(s.notDropped(g.sites)) < len(g.sites)
	})
	for _, g := range old {
		s.link(group{binary: g.binary, executable: g.executable, sites: s.notDropped(g.sites)})
	}
	s.pruned, s.drops = observe.Now(), drops
	return old
}

func (s *survey) remove(unwanted func(*group) bool) (removed []*group) {
	s.groups = slices.DeleteFunc(s.groups, func(g *group) bool {
		if !unwanted(g) {
			return false
		}
		removed = append(removed, g)
		return true
	})
	return removed
}

// call takes a hit, if it is of a chosen function.
func (s *survey) call(h hit) (kind string, isEvent, chosen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if kind, chosen = s.kinds[h.Kind]; chosen {
		isEvent = s.folder.Call(folding.Call{Kind: kind, At: time.Duration(h.At)})
	}
	return kind, isEvent, chosen
}

func (s *survey) take(now time.Duration) ([]folding.Call, []protocol.Fold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.folder.Take(now)
}

// Learn takes in what the campaign's agents have decided about chosen functions.
func (p *Probes) Learn(folds []protocol.Fold) {
	if s := p.survey; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.folder.Learn(folds)
	}
}

// reportFolds passes on what the survey has decided, up to a time.
func (p *Probes) reportFolds(now time.Duration) {
	if p.survey == nil {
		return
	}
	calls, folds := p.survey.take(now)
	for _, call := range calls {
		p.sink.Event(observe.Event{At: call.At, Kind: call.Kind})
	}
	if len(folds) > 0 {
		p.config.Folded(folds)
	}
}

// closeAll closes links all at once, since the kernel makes each removal wait.
func closeAll[Link link.Link](links []Link) {
	var closing sync.WaitGroup
	for _, l := range links {
		closing.Go(func() { l.Close() })
	}
	closing.Wait()
}
