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

// The choice depends on nothing but the file, so that a kind means the same on every node and in
// every run, with no calibration. It goes by names, for what distributed systems do seldom and get wrong.

const (
	// maxChosen leaves room, under the limit on probes, for a library's functions.
	maxChosen = 160
	// maxOverloads leaves out templates, which would use up the places.
	maxOverloads = 3
)

// topics are the beginnings of words. Each gets its turn, so that a program's favourite word can't crowd out the rest.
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
	// aside matches clients, generated code, closures, wrappers, destructors and the C library's signal code.
	aside = regexp.MustCompile(`(?i)client|mock|pb\.|proto[./:]|/gw\.|[-{<~]|^__(restore|libc)`)

	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	letters   = regexp.MustCompile(`[a-z]+`)
)

// IsOwnLibrary says whether a shared library is part of the database that an executable is.
func IsOwnLibrary(library, executable string) bool {
	name := strings.TrimPrefix(filepath.Base(library), "lib")
	stem := letters.FindString(filepath.Base(executable))
	runtime := slices.Contains([]string{"java", "python", "node", "ruby", "perl"}, stem)
	return strings.Contains(name, ".so") && (engine.MatchString(name) || letters.FindString(name) == stem && !runtime)
}

// candidate is a function that has to do with a topic.
type candidate struct {
	name, owner string
	// rank is lower for one that is likelier to be the deed itself.
	topic, rank int
	addresses   []uint64
}

func wordsOf(name string) []string {
	return letters.FindAllString(strings.ToLower(wordStart.ReplaceAllString(name, "$1$3 $2$4")), -1)
}

// topicOf also returns where its word is in the phrase. Both are -1 if there is none.
func topicOf(words []string) (topic, at int) {
	phrase := " " + strings.Join(words, " ")
	for topic, stems := range topics {
		for _, stem := range stems {
			if at := strings.Index(phrase, " "+stem); at >= 0 {
				return topic, at
			}
		}
	}
	return -1, -1
}

// mayHaveTopic is a quick look at a symbol, which spares most of them being demangled.
func mayHaveTopic(symbol string) bool {
	symbol = strings.ToLower(symbol)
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
	case topic < 0 && acting:
		c.topic, _ = topicOf(wordsOf(scope))
		c.rank++
	case at > 0 && !acting:
		c.rank += mereMention
	}
	return c, c.topic >= 0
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

// chooseFunctions adds the best of each topic, from the program's own code.
func (b *binary) chooseFunctions() error {
	byName := map[string]candidate{}
	err := b.functions(mayHaveTopic, func(name, fullName string, address uint64) {
		c, ok := appraise(name)
		if c.owner = ownerOf(name, fullName, b.isGo && strings.Contains(fullName, ".")); ok && !aside.MatchString(name) && !slices.Contains(foreign, c.owner) {
			c.addresses = slices.Concat(byName[name].addresses, []uint64{address})
			byName[name] = c
		}
	})
	queues := make([][]candidate, len(topics))
	for _, c := range b.ownOf(slices.Collect(maps.Values(byName))) {
		queues[c.topic] = append(queues[c.topic], c)
	}
	for turn, room := 0, maxChosen; turn < maxChosen; turn++ {
		for _, queue := range queues {
			if turn < len(queue) && len(queue[turn].addresses) <= room {
				room -= len(queue[turn].addresses)
				b.addChosen(queue[turn])
			}
		}
	}
	return err
}

func (b *binary) addChosen(c candidate) {
	for _, address := range c.addresses {
		if b.addFunction(c.name, address) {
			b.result.Sites[len(b.result.Sites)-1].Chosen = true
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
