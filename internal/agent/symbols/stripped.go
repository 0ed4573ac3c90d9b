package symbols

import (
	"bytes"
	"debug/elf"
	"fmt"
	"regexp"
	"strings"
)

// A stripped program keeps a table of where its functions begin, for unwinding the stack. With
// no name to go by, a function is known by its offset, and by the first message that it may log.

const (
	// maxUnnamed bounds the reading of a huge program.
	maxUnnamed = 20_000
	// searchedBytes of a function are searched for a message, of which messageBytes are kept.
	searchedBytes, messageBytes = 2048, 48
)

var message = regexp.MustCompile(`^[A-Za-z][a-z]+ [a-z][ -~]{4,}`)

func (b *binary) isStripped() bool {
	return !b.isGo && b.debug.SectionByType(elf.SHT_SYMTAB) == nil
}

// functionStarts reads .eh_frame_hdr, as GNU ld, gold and LLD write it. The addresses are in order.
func (b *binary) functionStarts() (starts []uint64) {
	const header, headerBytes, entryBytes = "\x01\x1b\x03\x3b", 12, 8
	section, text := b.Section(".eh_frame_hdr"), b.Section(".text")
	if section == nil || text == nil {
		return nil
	}
	table, _ := section.Data()
	if len(table) < headerBytes || !bytes.HasPrefix(table, []byte(header)) {
		return nil
	}
	for table = table[headerBytes:]; len(table) >= entryBytes && len(starts) < maxUnnamed; table = table[entryBytes:] {
		if start := section.Addr + uint64(int32(b.ByteOrder.Uint32(table))); start-text.Addr < text.Size {
			starts = append(starts, start)
		}
	}
	return starts
}

// unnamed returns the functions that a stripped program doesn't export.
func (b *binary) unnamed(exported map[uint64]bool) (found []candidate) {
	starts := b.functionStarts()
	for i, start := range starts {
		if exported[start] {
			continue
		}
		length := uint64(searchedBytes)
		if i+1 < len(starts) {
			length = min(length, starts[i+1]-start)
		}
		c := candidate{name: fmt.Sprintf("%s+%#x", b.name, start), topic: noTopic, rank: offsetRank, addresses: []uint64{start}}
		if text := b.firstMessage(start, length); text != "" {
			c.name, c.rank = c.name+" ("+text+")", plainRank
			if c.topic, _ = topicOf(wordsOf(text)); c.topic != noTopic {
				c.rank = messageRank
			}
		}
		found = append(found, c)
	}
	return found
}

// firstMessage looks for x86-64's way to take a constant's address: LEA, relative to the next instruction.
func (b *binary) firstMessage(start, length uint64) string {
	const leaBytes = 7
	code, constants := b.codeAt(start), b.Section(".rodata")
	if b.Machine != elf.EM_X86_64 || code == nil || constants == nil || constants.ReaderAt == nil {
		return ""
	}
	body, text := make([]byte, length), make([]byte, messageBytes)
	_, _ = code.ReadAt(body, int64(start-code.Vaddr)) // zeros match nothing
	for at := 0; at+leaBytes <= len(body); at++ {
		if body[at]&^0x04 != 0x48 || body[at+1] != 0x8d || body[at+2]&0xc7 != 0x05 {
			continue
		}
		offset := start + uint64(at+leaBytes) + uint64(int32(b.ByteOrder.Uint32(body[at+3:]))) - constants.Addr
		if offset < constants.Size {
			n, _ := constants.ReadAt(text, int64(offset))
			if found := message.Find(text[:n]); found != nil {
				return strings.TrimSpace(string(found))
			}
		}
	}
	return ""
}
