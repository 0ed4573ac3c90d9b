package symbols

import (
	"debug/dwarf"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
)

// declarationLines is how far a function's name may be below the start of its definition.
const declarationLines = 3

// annotatedFile is a source file with annotations, and the code that came from it.
type annotatedFile struct {
	annotations []annotation
	functions   []instance
	statements  []statement
}

type statement struct {
	line    int
	address uint64
	// owner tells apart the copies of a line in inlined and generic functions.
	owner dwarf.Offset
}

// annotationSearch gathers annotated files from a binary's debug info.
type annotationSearch struct {
	data    *dwarf.Data
	sources string
	files   map[string]*annotatedFile // nil for a file without annotations
}

func (b *binary) findAnnotations(sources string) {
	data, err := b.debug.DWARF()
	if err != nil {
		b.miss("annotations need debug info (-g), which can't be read: %v", err)
		return
	}
	search := annotationSearch{data: data, sources: sources, files: map[string]*annotatedFile{}}
	if err := search.readUnits(); err != nil {
		b.miss("some annotations may be missing, as the debug info is damaged: %v", err)
	}
	maps.DeleteFunc(search.files, func(_ string, file *annotatedFile) bool { return file == nil })
	if len(search.files) == 0 {
		b.miss("no annotations were found: are the sources on this node?")
	}
	for _, path := range slices.Sorted(maps.Keys(search.files)) {
		file := search.files[path]
		// The linker leaves debug info behind for code that it discards.
		file.statements = slices.DeleteFunc(file.statements, func(s statement) bool { return b.codeAt(s.address) == nil })
		for _, a := range file.annotations {
			var added bool
			if a.isFunction {
				added = b.addAnnotatedFunction(file, a)
			} else {
				added = b.addBlock(file, a, fmt.Sprintf("%s:%d", filepath.Base(path), a.line))
			}
			if !added {
				b.miss("the annotation at %s:%d has no code: was it optimised away?", path, a.comment)
			}
		}
	}
}

func (s *annotationSearch) file(path string) *annotatedFile {
	path = filepath.Clean(path)
	file, seen := s.files[path]
	if !seen {
		if found := annotations(readSource(path, s.sources)); found != nil {
			file = &annotatedFile{annotations: found}
		}
		s.files[path] = file
	}
	return file
}

// functionAt is the line of the function that is declared at line, or else that line is inside.
func (f *annotatedFile) functionAt(line int) (declared int, ok bool) {
	for next := line; next <= line+declarationLines; next++ {
		if slices.ContainsFunc(f.functions, func(i instance) bool { return i.line == next }) {
			return next, true
		}
		if owner, ok := f.ownerOf(next); ok {
			return owner.line, true
		}
	}
	return 0, false
}

// ownerOf is the function that has code at line.
func (f *annotatedFile) ownerOf(line int) (instance, bool) {
	for _, s := range f.statements {
		if s.line != line {
			continue
		}
		if i := slices.IndexFunc(f.functions, func(i instance) bool { return i.id == s.owner }); i >= 0 {
			return f.functions[i], true
		}
	}
	return instance{}, false
}

func (b *binary) addAnnotatedFunction(file *annotatedFile, a annotation) (added bool) {
	declared, ok := file.functionAt(a.line)
	for _, function := range file.functions {
		switch {
		case !ok || function.line != declared:
		case function.inlined:
			added = b.add(function.name, function.entry) || added
		default:
			added = b.addFunction(function.name, function.entry) || added
		}
	}
	return added
}

// addBlock probes the first line with code at or just after the annotation, once in each copy of its function.
func (b *binary) addBlock(file *annotatedFile, a annotation, name string) bool {
	for line := a.line; line <= a.line+declarationLines; line++ {
		first := map[dwarf.Offset]uint64{}
		for _, s := range file.statements {
			if address, seen := first[s.owner]; s.line == line && (!seen || s.address < address) {
				first[s.owner] = s.address
			}
		}
		for _, address := range first {
			b.add(name, address)
		}
		if len(first) > 0 {
			return true
		}
	}
	return false
}
