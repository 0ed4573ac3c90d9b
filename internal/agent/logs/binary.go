package logs

import (
	"bytes"
	"slices"
)

// HeadBytes is how much of a file's start IsBinary looks at.
const HeadBytes = 512

const (
	// A file that starts with this much plain ASCII is a log, whatever it goes on to quote.
	plainStart = 16
	// Random bytes have one control character in ten, and text has next to none.
	bytesPerControl = 25
	// Fewer control characters than this prove nothing.
	minControls = 6
)

// magicNumbers start the formats that may hold long stretches of text, or be written a few bytes at a time.
var magicNumbers = []string{
	"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d", "\n\r\r\n", // pcap and pcapng
	"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd7zXZ", "\x04\x22\x4d\x18", "PK\x03\x04", // gzip, zstd, xz, lz4 and zip
	"\x7fELF", "SQLite format 3\x00", "LPKSHHRH", // core dumps, SQLite and systemd's journal
}

// IsBinary says whether a file that starts with head is something other than a log.
// A run of NULs, colour codes and text in any 8-bit encoding don't make it so.
func IsBinary(head []byte) bool {
	head = head[:min(len(head), HeadBytes)]
	if slices.ContainsFunc(magicNumbers, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }) {
		return true
	}
	startsPlain := len(head) >= plainStart && !slices.ContainsFunc(head[:plainStart], func(b byte) bool { return isControl(b) || b > '~' })
	return !startsPlain && isNoise(head)
}

// isNoise says whether data has too many control characters to be text. A run of NULs counts as one.
func isNoise(data []byte) bool {
	length, controls := 0, 0
	for i, b := range data {
		if b == 0 && i > 0 && data[i-1] == 0 {
			continue
		}
		length++
		if isControl(b) {
			controls++
		}
	}
	return controls >= minControls && controls*bytesPerControl >= length
}

// isControl leaves out those that text for a terminal has: bell to carriage return, and escape.
func isControl(b byte) bool { return b < ' ' && b != '\x1b' && (b < '\a' || b > '\r') }
