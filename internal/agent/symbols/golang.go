package symbols

import (
	"bytes"
	"debug/elf"
	"debug/gosym"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const wordBytes = 8

// goFunctions reads the table that Go's runtime needs for tracebacks, and that stripping leaves.
func (b *binary) goFunctions(wanted func(symbol string) bool, visit visitor) error {
	if b.Class != elf.ELFCLASS64 {
		return errors.New("only 64-bit Go binaries can be read")
	}
	table, address := b.goTable()
	if table == nil {
		return errors.New("it is a Go binary, but has no table of functions")
	}
	text, err := b.goTextStart(table, address)
	if err != nil {
		return err
	}
	parsed, err := gosym.NewTable(nil, gosym.NewLineTable(table, text))
	if err != nil {
		return fmt.Errorf("reading Go's table of functions: %w", err)
	}
	for i, function := range parsed.Funcs {
		// An assembly function's wrapper has the same name, and calls it.
		if (i == 0 || function.Name != parsed.Funcs[i-1].Name) && wanted(function.Name) {
			visit(shortGoName(function.Name), function.Name, function.Entry)
		}
	}
	return nil
}

// goTableMagic is how the table starts, from Go 1.16, 1.18 and 1.20, but for its first byte.
var goTableMagic = []byte{0xff, 0xff, 0xff, 0, 0}

func (b *binary) goTable() (table []byte, address uint64) {
	const headerBytes = 9 * wordBytes
	// A position-independent binary may have the table in the middle of another section.
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"} {
		section := b.Section(name)
		if section == nil {
			continue
		}
		data, _ := section.Data()
		for at := 0; at+headerBytes < len(data); at += wordBytes {
			header := data[at:]
			if header[0] >= 0xf0 && bytes.HasPrefix(header[1:], goTableMagic) && header[7] == wordBytes {
				return header, section.Addr + uint64(at)
			}
		}
	}
	return nil, 0
}

// goTextStart finds the address that the table counts from. With an external
// linker it is not the start of .text.
func (b *binary) goTextStart(table []byte, tableAddress uint64) (uint64, error) {
	const absoluteAddresses = 0xfa // and above: before Go 1.18
	const headerTextStart, headerNames, moduleText = 3, 4, 22
	word := func(data []byte, i int) uint64 { return b.ByteOrder.Uint64(data[i*wordBytes:]) }
	if text := word(table, headerTextStart); text != 0 || table[0] >= absoluteAddresses {
		return text, nil
	}
	// From Go 1.26 only the runtime's moduledata has it. That starts by pointing at the table and its names.
	for _, name := range []string{".go.module", ".noptrdata"} {
		section := b.Section(name)
		if section == nil {
			continue
		}
		for data, _ := section.Data(); len(data) > (moduleText+1)*wordBytes; data = data[wordBytes:] {
			if word(data, 0) == tableAddress && word(data, 1) == tableAddress+word(table, headerNames) {
				return word(data, moduleText), nil
			}
		}
	}
	return 0, errors.New("can't find where its Go code starts")
}

var majorVersion = regexp.MustCompile(`/v\d+\.`)

// shortGoName drops the import path: go.etcd.io/raft/v3.(*raft).Step is raft.(*raft).Step.
func shortGoName(name string) string {
	if strings.Contains(name, "/v") {
		name = majorVersion.ReplaceAllString(name, ".")
	}
	path := name
	if end := strings.IndexAny(name, "(["); end >= 0 {
		path = name[:end]
	}
	return name[strings.LastIndexByte(path, '/')+1:]
}

// stackCheckBytes is the length of the check that starts a Go function on
// x86-64. The function starts again after its stack grows or it is preempted,
// so a probe in front of the check would count that call twice.
func (b *binary) stackCheckBytes(address uint64) uint64 {
	code := b.codeAt(address)
	if !b.isGo || b.Machine != elf.EM_X86_64 || code == nil {
		return 0
	}
	prologue := make([]byte, 26)
	_, _ = code.ReadAt(prologue, int64(address-code.Vaddr))                    // zeros match nothing
	for _, compare := range []string{"\x49\x3b\x66\x10", "\x4d\x3b\x66\x10"} { // SP or R12, with the stack guard
		for jump, jumpBytes := range map[string]int{"\x76": 2, "\x0f\x86": 6} {
			if at := bytes.Index(prologue, []byte(compare+jump)); at >= 0 {
				return uint64(at + len(compare) + jumpBytes)
			}
		}
	}
	return 0
}
