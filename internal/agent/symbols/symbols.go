// Package symbols finds the places in an ELF executable or shared library at
// which to put probes: functions by name or by its own choice, and lines by
// annotation. It reads Go binaries even when stripped, and demangles C++ and
// Rust names.
package symbols

import (
	"cmp"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// Site is a place to probe. Several can share a name, such as a template's instances.
type Site struct {
	Name string `json:"name"`
	// Offset is from the start of the file.
	Offset uint64 `json:"offset"`
	// Chosen says that only Query.Auto asked for it.
	Chosen bool `json:"chosen,omitempty"`
	// Rank is lower for a chosen function with a more telling name. A Deed's names a change of role, a snapshot or the like.
	Rank int  `json:"rank,omitempty"`
	Deed bool `json:"deed,omitempty"`
}

// Query says which sites are wanted.
type Query struct {
	Patterns Patterns
	// Auto asks for the program's own functions, or as many as can be probed of those with the most telling names.
	Auto bool
	// Annotations asks for the INSTRUMENT_FUNC and INSTRUMENT_BB comments in the binary's sources.
	Annotations bool
	// Sources is where those sources are, if not where they were compiled.
	Sources string
}

// IsEmpty says whether the query asks for nothing.
func (q Query) IsEmpty() bool { return len(q.Patterns) == 0 && !q.Auto && !q.Annotations }

// Result is what a Query found.
type Result struct {
	Sites []Site `json:"sites"`
	// Misses describes each pattern and annotation that led to no site.
	Misses []string `json:"misses"`
}

// binary is an open ELF file, and the search in it so far.
type binary struct {
	*elf.File
	content io.ReaderAt
	// name is the file's, less any version.
	name string
	// debug has the symbols and DWARF: the file itself, or its separate debug file.
	debug  *elf.File
	isGo   bool
	result Result
}

// Find runs a query on the file at path.
func Find(path string, query Query) (result Result, err error) {
	file, err := os.Open(path)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	defer func() { // the debug packages may panic on a damaged file
		if damage := recover(); damage != nil {
			result, err = Result{}, fmt.Errorf("%s is damaged: %v", path, damage)
		}
	}()
	parsed, err := elf.NewFile(file)
	if err != nil {
		return Result{}, fmt.Errorf("%s is not an ELF executable or library: %w", path, err)
	}
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	b := &binary{name: name, File: parsed, content: file, debug: parsed, isGo: parsed.Section(".go.buildinfo") != nil}
	if debug, err := elf.Open(b.debugFile()); err == nil {
		defer debug.Close()
		b.debug = debug
	}
	if err := b.search(query); err != nil {
		return Result{}, fmt.Errorf("%s: %w", path, err)
	}
	return b.result, nil
}

func (b *binary) search(query Query) error {
	b.result = Result{Sites: []Site{}, Misses: []string{}}
	if len(query.Patterns) > 0 {
		if err := b.findFunctions(query.Patterns); err != nil {
			return err
		}
	}
	if query.Annotations {
		b.findAnnotations(query.Sources)
	}
	if query.Auto {
		if err := b.chooseFunctions(); err != nil {
			return err
		}
	}
	// One place gives one event, whatever aliases it has.
	sites := b.result.Sites
	slices.SortStableFunc(sites, func(x, y Site) int { return cmp.Compare(x.Offset, y.Offset) })
	sites = slices.CompactFunc(sites, func(x, y Site) bool { return x.Offset == y.Offset })
	slices.SortStableFunc(sites, func(x, y Site) int { return cmp.Compare(x.Name, y.Name) })
	b.result.Sites = sites
	return nil
}

// debugFile is where a distribution's debug package would put this binary's symbols.
func (b *binary) debugFile() string {
	const noteHeader = 16
	if section := b.Section(".note.gnu.build-id"); section != nil {
		if note, _ := section.Data(); len(note) > noteHeader+1 {
			return fmt.Sprintf("/usr/lib/debug/.build-id/%02x/%x.debug", note[noteHeader], note[noteHeader+1:])
		}
	}
	return ""
}

func (b *binary) findFunctions(patterns Patterns) error {
	used := make([]bool, len(patterns))
	consider := func(name, fullName string, address uint64) {
		matched := false
		for i, p := range patterns {
			if p.matches.MatchString(name) || fullName != name && p.matches.MatchString(fullName) {
				matched, used[i] = true, true
			}
		}
		if matched {
			b.addFunction(name, address)
		}
	}
	if err := b.functions(func(string) bool { return true }, consider); err != nil {
		return err
	}
	for i, p := range patterns {
		if !used[i] {
			b.miss("no function matches %s", p.text)
		}
	}
	return nil
}

type visitor func(name, fullName string, address uint64)

// functions visits those whose symbols are wanted.
func (b *binary) functions(wanted func(symbol string) bool, visit visitor) error {
	if b.isGo {
		if err := b.goFunctions(wanted, visit); err != nil {
			return err
		}
	}
	return b.elfFunctions(wanted, visit)
}

// readable drops what differs from build to build: mangling, hashes and clones' suffixes.
func readable(symbol string) string {
	if name, err := demangle.ToString(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones); err == nil {
		return strings.ReplaceAll(name, "::<>", "")
	}
	name, _, _ := strings.Cut(symbol, ".")
	name, _, _ = strings.Cut(name, "@")
	return name
}

func (b *binary) addFunction(name string, address uint64) bool {
	return b.add(name, address+b.stackCheckBytes(address))
}

func (b *binary) add(name string, address uint64) bool {
	code := b.codeAt(address)
	if code != nil {
		b.result.Sites = append(b.result.Sites, Site{Name: name, Offset: address - code.Vaddr + code.Off})
	}
	return code != nil
}

func (b *binary) codeAt(address uint64) *elf.Prog {
	for _, segment := range b.Progs {
		if address != 0 && segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 && address-segment.Vaddr < segment.Filesz {
			return segment
		}
	}
	return nil
}

func (b *binary) miss(format string, args ...any) {
	b.result.Misses = append(b.result.Misses, fmt.Sprintf(format, args...))
}
