// Package fuzz makes every go test a short fuzz run that is the same each time.
// Go's own fuzzer can't be seeded, and needs a build of its own.
package fuzz

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var effort = flag.Int("mutants", 1, "multiplies the number of mutants that each fuzz target gets")

// Text is what a parser reads.
type Text interface{ string | []byte }

// Seed gives a fuzz target its Corpus.
func Seed[T Text](f *testing.F, mutants int, samples ...T) {
	for _, input := range Corpus(mutants, samples...) {
		f.Add(input)
	}
}

// Corpus returns the samples, and then mutants of them. Under -fuzz it leaves the mutating to Go.
func Corpus[T Text](mutants int, samples ...T) []T {
	corpus := slices.Clone(samples)
	if flag.Lookup("test.fuzz").Value.String() != "" {
		return corpus
	}
	chance := rand.New(rand.NewPCG(1, 2))
	for range mutants * *effort {
		text := string(pick(chance, samples))
		// Most inputs get one change, so that they reach past the first check.
		for more := true; more; more = chance.IntN(3) == 0 {
			text = mutate(chance, text, string(pick(chance, samples)))
		}
		corpus = append(corpus, T(text))
	}
	return corpus
}

var (
	word    = regexp.MustCompile(`"[^"]*"|[\w:?.-]+`)
	number  = regexp.MustCompile(`\d+`)
	numbers = strings.Fields("0 1 -1 255 65536 1.5 1e999 3000000000000000000 9223372036854775807 -9223372036854775808 99999999999999999999")
	pieces  = append(strings.Fields(`{ } [ ] ( ) {} [] "" " ' \ # #_ : ; , = % & nil null true é`), " ", "\t", "\n", "\r", "\x00", "\xff", "\ufeff")
)

// mutate makes one change to text, perhaps with a part of donor.
func mutate(chance *rand.Rand, text, donor string) string {
	at, with := anySpan(chance, text), ""
	switch chance.IntN(8) {
	case 0:
		at.to = len(text)
	case 1:
		// The span is dropped.
	case 2:
		with = strings.Repeat(at.of(text), 2+chance.IntN(30))
	case 3:
		with = anySpan(chance, donor).of(donor)
	case 4:
		at.to, with = min(at.from+1, len(text)), string([]byte{byte(chance.Uint32())})
	case 5:
		at.to, with = at.from, pick(chance, pieces)
	case 6:
		at, with = anyMatch(chance, number, text), pick(chance, numbers)
	case 7:
		at, with = anyMatch(chance, word, text), pick(chance, []string{anyMatch(chance, word, donor).of(donor), pick(chance, pieces)})
	}
	return text[:at.from] + with + text[at.to:]
}

type span struct{ from, to int }

func (s span) of(text string) string { return text[s.from:s.to] }

func anySpan(chance *rand.Rand, text string) span {
	from := chance.IntN(len(text) + 1)
	return span{from, min(from+1+chance.IntN(16), len(text))}
}

func anyMatch(chance *rand.Rand, pattern *regexp.Regexp, text string) span {
	matches := pattern.FindAllStringIndex(text, -1)
	if matches == nil {
		return anySpan(chance, text)
	}
	match := pick(chance, matches)
	return span{match[0], match[1]}
}

func pick[T any](chance *rand.Rand, from []T) T { return from[chance.IntN(len(from))] }
