package symbols

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	encoding "encoding/binary"
	"errors"
	"io"
	"strings"
)

// maxSymbol cuts only names that are too long to be read.
const maxSymbol = 4 << 10

// elfFunctions reads one symbol at a time: debug/elf would hold them all, and a large C++ program has tens of megabytes.
func (b *binary) elfFunctions(wanted func(symbol string) bool, visit visitor) error {
	file := b.debug
	if file.SectionByType(elf.SHT_SYMTAB) == nil {
		file = b.File
	}
	table := cmp.Or(file.SectionByType(elf.SHT_SYMTAB), file.SectionByType(elf.SHT_DYNSYM))
	if table == nil {
		return nil
	}
	if int(table.Link) >= len(file.Sections) || file.Sections[table.Link].ReaderAt == nil {
		return errors.New("the names of its symbols can't be read")
	}
	entries, names, buffer := bufio.NewReader(table.Open()), file.Sections[table.Link], make([]byte, maxSymbol)
	for {
		entry, err := readSymbol(file, entries)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if elf.ST_TYPE(entry.Info) != elf.STT_FUNC || elf.SectionIndex(entry.Shndx) == elf.SHN_UNDEF {
			continue
		}
		n, _ := names.ReadAt(buffer, int64(entry.Name)) // the last names are short of the buffer
		text, _, _ := bytes.Cut(buffer[:n], []byte{0})
		symbol := string(text)
		// Compilers split functions; the pieces are not further calls.
		isPiece := strings.Contains(symbol, ".cold") || strings.Contains(symbol, ".part.")
		isGo := b.isGo && strings.Contains(symbol, ".")
		if !isPiece && !isGo && wanted(symbol) {
			visit(readable(symbol), symbol, entry.Value)
		}
	}
}

func readSymbol(file *elf.File, entries io.Reader) (entry elf.Sym64, err error) {
	if file.Class == elf.ELFCLASS64 {
		err = encoding.Read(entries, file.ByteOrder, &entry)
		return entry, err
	}
	var short elf.Sym32
	err = encoding.Read(entries, file.ByteOrder, &short)
	return elf.Sym64{Name: short.Name, Info: short.Info, Shndx: short.Shndx, Value: uint64(short.Value)}, err
}
