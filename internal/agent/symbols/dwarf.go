package symbols

import (
	"debug/dwarf"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// instance is one copy of a function's code.
type instance struct {
	id      dwarf.Offset
	name    string
	line    int // of its declaration
	entry   uint64
	ranges  [][2]uint64
	inlined bool
}

// unit is a compilation unit that draws on an annotated file.
type unit struct {
	*annotationSearch
	directory string
	fileTable []*dwarf.LineFile
	// instances are in the order of the debug info, which puts inner ones later.
	instances map[*annotatedFile][]instance
}

func (s *annotationSearch) readUnits() error {
	entries := s.data.Reader()
	for {
		entry, err := entries.Next()
		if entry == nil || err != nil {
			return err
		}
		if entry.Tag == dwarf.TagCompileUnit && entry.Children {
			if err := s.readUnit(entry); err != nil {
				return err
			}
		}
		entries.SkipChildren()
	}
}

func (s *annotationSearch) readUnit(root *dwarf.Entry) error {
	lines, err := s.data.LineReader(root)
	if lines == nil || err != nil {
		return err
	}
	u := &unit{annotationSearch: s, fileTable: lines.Files(), instances: map[*annotatedFile][]instance{}}
	u.directory, _ = root.Val(dwarf.AttrCompDir).(string)
	if !slices.ContainsFunc(u.fileTable, func(f *dwarf.LineFile) bool { return u.annotated(f) != nil }) {
		return nil
	}
	if err := u.readFunctions(root); err != nil {
		return err
	}
	return u.readStatements(lines)
}

func (u *unit) annotated(file *dwarf.LineFile) *annotatedFile {
	switch {
	case file == nil:
		return nil
	case filepath.IsAbs(file.Name):
		return u.file(file.Name)
	}
	return u.file(filepath.Join(u.directory, file.Name))
}

func (u *unit) readFunctions(root *dwarf.Entry) error {
	entries := u.data.Reader()
	entries.Seek(root.Offset)
	for {
		entry, err := entries.Next()
		if entry == nil || err != nil || entry.Tag == dwarf.TagCompileUnit && entry.Offset != root.Offset {
			return err
		}
		if entry.Tag == dwarf.TagSubprogram || entry.Tag == dwarf.TagInlinedSubroutine {
			u.addInstance(entry)
		}
	}
}

func (u *unit) addInstance(entry *dwarf.Entry) {
	ranges, _ := u.data.Ranges(entry)
	if len(ranges) == 0 {
		return
	}
	chain := u.origins(entry)
	fileIndex, _ := attribute[int64](chain, dwarf.AttrDeclFile)
	if fileIndex < 0 || fileIndex >= int64(len(u.fileTable)) {
		return
	}
	file := u.annotated(u.fileTable[fileIndex])
	if file == nil {
		return
	}
	line, _ := attribute[int64](chain, dwarf.AttrDeclLine)
	found := instance{
		id: entry.Offset, name: functionName(chain), line: int(line), entry: ranges[0][0],
		ranges: ranges, inlined: entry.Tag == dwarf.TagInlinedSubroutine,
	}
	if address, ok := entry.Val(dwarf.AttrEntrypc).(uint64); ok {
		found.entry = address
	}
	u.instances[file] = append(u.instances[file], found)
	file.functions = append(file.functions, found)
}

// origins lists an entry and those that it takes its name and place from.
func (u *unit) origins(entry *dwarf.Entry) []*dwarf.Entry {
	const longestChain = 4
	var chain []*dwarf.Entry
	for entry != nil && len(chain) < longestChain {
		chain = append(chain, entry)
		origin, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			if origin, ok = entry.Val(dwarf.AttrSpecification).(dwarf.Offset); !ok {
				break
			}
		}
		entries := u.data.Reader()
		entries.Seek(origin)
		entry, _ = entries.Next()
	}
	return chain
}

func attribute[T int64 | string](chain []*dwarf.Entry, name dwarf.Attr) (value T, ok bool) {
	for _, entry := range chain {
		if value, ok = entry.Val(name).(T); ok {
			break
		}
	}
	return value, ok
}

func functionName(chain []*dwarf.Entry) string {
	if symbol, ok := attribute[string](chain, dwarf.AttrLinkageName); ok {
		return readable(symbol)
	}
	name, _ := attribute[string](chain, dwarf.AttrName)
	if strings.Contains(name, "/") {
		return shortGoName(name)
	}
	return name
}

func (u *unit) readStatements(lines *dwarf.LineReader) error {
	for {
		var row dwarf.LineEntry
		if err := lines.Next(&row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		file := u.annotated(row.File)
		if file != nil && row.IsStmt && !row.EndSequence && file.isNearAnnotation(row.Line) {
			file.statements = append(file.statements, statement{row.Line, row.Address, u.owner(file, &row)})
		}
	}
}

func (f *annotatedFile) isNearAnnotation(line int) bool {
	return slices.ContainsFunc(f.annotations, func(a annotation) bool { return a.line <= line && line <= a.line+declarationLines })
}

// owner is the copy of the function that a row's line is in. Inlining puts
// several functions at one address; it is the last declared before the line.
func (u *unit) owner(file *annotatedFile, row *dwarf.LineEntry) dwarf.Offset {
	var best instance
	for _, candidate := range u.instances[file] {
		covers := slices.ContainsFunc(candidate.ranges, func(r [2]uint64) bool { return r[0] <= row.Address && row.Address < r[1] })
		if covers && candidate.line <= row.Line && candidate.line >= best.line {
			best = candidate
		}
	}
	return best.id
}
