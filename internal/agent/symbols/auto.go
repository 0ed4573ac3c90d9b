package symbols

import (
	"cmp"
	"debug/buildinfo"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Names decide which functions are probed when there are too many, and which one names an event.
// The best are of what distributed systems do seldom and get wrong.

const (
	// maxChosen bounds what the probes add to the start of a process.
	maxChosen = 3072
	// maxOverloads leaves out templates, which would use up the places.
	maxOverloads = 3
	glanceBytes  = 120
	noTopic      = -1
)

// A deed's rank is about the number of its words. These come after.
const messageRank, plainRank, offsetRank = 10, 20, 40

// topics are the beginnings of words.
var topics = [][]string{
	{"become", "elect", "campaign", "step down", "stepdown", "step up", "switch to", "promote", "demote", "failover", "takeover", "leadership", "leader change"},
	{"snapshot", "snap", "checkpoint"},
	{"truncate", "compact", "purge", "rotate", "cut", "defrag", "rollback", "roll back", "rewrite"},
	{"recover", "restore", "replay", "restart", "repair", "catchup", "catch up", "resync", "bootstrap"},
	{"conf change", "config change", "reconfig", "add member", "remove member", "add peer", "remove peer", "add node", "remove node", "add server", "remove server"},
	{"expire", "revoke", "migrate", "rebalance"},
}

var (
	// acts are first words that change something, and asks those that only look or build a value.
	acts = strings.Fields("apply begin commit create delete do end finish handle install load on open process put receive release remove run save send start sync take trigger write")
	asks = strings.Fields("can check count debug decode describe encode equal format get has is last len list log marshal needs new operator parse print serialize should size string test to unmarshal validate with xxx")

	// engine matches the libraries in which a database keeps its consensus or its storage.
	engine = regexp.MustCompile(`(?i)raft|paxos|galera|dragonboat|bolt|pebble|badger|leveldb|rocksdb|wiredtiger`)
	// aside matches clients, generated code, closures, wrappers, destructors, and the code that starts a process or returns from a signal.
	aside = regexp.MustCompile(`(?i)client|mock|fake|pb\.|proto[./:]|/gw\.|[-{<~]|\.(func|gowrap|deferwrap)\d|\.init\b|^(_start|_init|_fini|__restore|__libc|__do_global|(de)?register_tm|frame_dummy|_GLOBAL__)`)

	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	letters   = regexp.MustCompile(`[a-z]+`)
)

// IsOwnLibrary says whether a shared library is part of the database that an executable is.
func IsOwnLibrary(library, executable string) bool {
	name := strings.TrimPrefix(filepath.Base(library), "lib")
	return strings.Contains(name, ".so") && (engine.MatchString(name) || letters.FindString(name) == stemOf(executable) && !IsRuntime(executable))
}

// IsRuntime says whether an executable runs the database's code, and has none of it.
func IsRuntime(executable string) bool {
	return slices.Contains([]string{"java", "python", "node", "ruby", "perl"}, stemOf(executable))
}

func stemOf(executable string) string { return letters.FindString(filepath.Base(executable)) }

// candidate is a function that may be probed.
type candidate struct {
	name, owner string
	// rank is lower for one that is likelier to be the deed itself.
	topic, rank int
	addresses   []uint64
}

func wordsOf(name string) []string {
	return letters.FindAllString(strings.ToLower(wordStart.ReplaceAllString(name, "$1$3 $2$4")), -1)
}

// topicOf also returns where its word is in the phrase.
func topicOf(words []string) (topic, at int) {
	phrase := " " + strings.Join(words, " ")
	for topic, stems := range topics {
		for _, stem := range stems {
			if at := strings.Index(phrase, " "+stem); at >= 0 {
				return topic, at
			}
		}
	}
	return noTopic, 0
}

// mayHaveTopic is a quick look at a symbol, which spares most of them being demangled.
func mayHaveTopic(symbol string) bool {
	// A mangled name goes on with its parameters' types, which say nothing of what it does.
	symbol = strings.ToLower(symbol[:min(len(symbol), glanceBytes)])
	return slices.ContainsFunc(topics, func(stems []string) bool {
		return slices.ContainsFunc(stems, func(stem string) bool {
			first, second, _ := strings.Cut(stem, " ")
			return strings.Contains(symbol, first) && strings.Contains(symbol, second)
		})
	})
}

// appraise takes a name such as snap.(*Snapshotter).save, raft::Node::stepDown or raft_recover.
func appraise(name string) (c candidate, ok bool) {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == ':' })
	if len(parts) == 0 {
		return c, false
	}
	own, scope := parts[len(parts)-1], parts[max(len(parts)-2, 0)]
	words := wordsOf(own)
	if len(words) == 0 || slices.Contains(asks, words[0]) || len(parts) > 1 && own == scope {
		return c, false
	}
	const mereMention = 3
	topic, at := topicOf(words)
	c = candidate{name: name, topic: topic, rank: len(words)}
	switch acting := slices.Contains(acts, words[0]); {
	case topic == noTopic && acting:
		c.topic, _ = topicOf(wordsOf(scope))
		c.rank++
	case topic == noTopic, at > 0 && !acting:
		c.rank += mereMention
	}
	if c.topic == noTopic {
		c.rank += plainRank
	}
	return c, true
}

// ownerOf is a Go function's repository, or another's outermost namespace. It is empty for C, and for Go's main.
func ownerOf(name, fullName string, isGo bool) string {
	if namespace, _, found := strings.Cut(name, "::"); found {
		return namespace
	}
	if !isGo {
		return ""
	}
	folder := strings.LastIndexByte(fullName[:strings.IndexAny(fullName+"(", "([")], '/') + 1
	last, _, _ := strings.Cut(fullName[folder:], ".")
	return repositoryOf(fullName[:folder] + last)
}

func repositoryOf(importPath string) string {
	elements, length := strings.Split(importPath, "/"), 2
	switch {
	case importPath == "main":
		return ""
	case !strings.Contains(elements[0], "."):
		length = 1
	case elements[0] == "github.com" || elements[0] == "gitlab.com":
		length = 3
	}
	return strings.Join(elements[:min(length, len(elements))], "/")
}

// foreign are never a program's own, however much they speak of its topics.
var foreign = strings.Fields("std core alloc __gnu_cxx __cxxabiv1 boost absl js JS tokio runtime internal syscall os net crypto reflect regexp text html go database encoding math time bytes strings google.golang.org/grpc google.golang.org/protobuf golang.org/x")

// chooseFunctions adds the best named of the program's own functions.
func (b *binary) chooseFunctions() error {
	// A huge program has enough with a topic, and the rest would take seconds to demangle.
	chosen, _, err := b.candidates(mayHaveTopic)
	if err == nil && len(chosen) < maxChosen/4 {
		var named map[uint64]bool
		if chosen, named, err = b.candidates(func(string) bool { return true }); b.isStripped() {
			chosen = b.ownOf(append(chosen, b.unnamed(named)...))
		}
	}
	room := maxChosen
	for _, c := range chosen {
		if room -= len(c.addresses); room >= 0 {
			b.addChosen(c)
		}
	}
	return err
}

// candidates also returns where the wanted functions begin, chosen or not.
func (b *binary) candidates(wanted func(symbol string) bool) (own []candidate, named map[uint64]bool, err error) {
	byName, named := map[string]candidate{}, map[uint64]bool{}
	err = b.functions(wanted, func(name, fullName string, address uint64) {
		named[address] = true
		owner := ownerOf(name, fullName, b.isGo && strings.Contains(fullName, "."))
		if slices.Contains(foreign, owner) || aside.MatchString(name) {
			return
		}
		if c, ok := appraise(name); ok {
			c.owner, c.addresses = owner, slices.Concat(byName[name].addresses, []uint64{address})
			byName[name] = c
		}
	})
	return b.ownOf(slices.Collect(maps.Values(byName))), named, err
}

func (b *binary) addChosen(c candidate) {
	for _, address := range c.addresses {
		if b.addFunction(c.name, address) {
			site := &b.result.Sites[len(b.result.Sites)-1]
			site.Chosen, site.Rank, site.Deed = true, c.rank, c.topic != noTopic
		}
	}
}

// ownOf keeps, best first, those of Go's main module or else of the commonest owner, and those of an engine.
func (b *binary) ownOf(all []candidate) []candidate {
	counts, program := map[string]int{}, ""
	slices.SortFunc(all, func(x, y candidate) int { return cmp.Or(x.rank-y.rank, cmp.Compare(x.name, y.name)) })
	for _, c := range all {
		if c.owner != "" && !engine.MatchString(c.owner) {
			counts[c.owner]++
		}
		if counts[c.owner] > counts[program] {
			program = c.owner
		}
	}
	if info, err := buildinfo.Read(b.content); err == nil && info.Main.Path != "" {
		program = repositoryOf(info.Main.Path)
	}
	return slices.DeleteFunc(all, func(c candidate) bool {
		return len(c.addresses) > maxOverloads || c.owner != "" && c.owner != program && !engine.MatchString(c.owner)
	})
}
