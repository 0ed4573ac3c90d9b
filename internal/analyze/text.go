package analyze

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const bufferBytes = 64 << 10

// textFile is a file's text as UTF-8, whether it is gzipped, has a byte-order mark, is UTF-16 or ends its lines with CR alone.
type textFile struct {
	*bufio.Reader
	file   *os.File
	packed *cutOffGzip
	// line counts the lines that readLine has returned.
	line int
	held []byte
}

func openText(path string) (*textFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	t := &textFile{file: file, Reader: bufio.NewReaderSize(file, bufferBytes)}
	if t.startsWith("\x1f\x8b") {
		unpacked, err := gzip.NewReader(t.Reader)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("unpacking gzip: %w", err), file.Close())
		}
		t.packed = &cutOffGzip{Reader: unpacked}
		t.Reader = bufio.NewReaderSize(t.packed, bufferBytes)
	}
	const utf8BOM = "\xef\xbb\xbf"
	if t.startsWith(utf8BOM) {
		_, _ = t.Discard(len(utf8BOM))
	} else if t.startsWith("\xff\xfe") || t.startsWith("\xfe\xff") {
		t.Reader = bufio.NewReaderSize(transform.NewReader(t.Reader, unicode.BOMOverride(transform.Nop)), bufferBytes)
	}
	if start, _ := t.Peek(bufferBytes); bytes.IndexByte(start, '\r') >= 0 && bytes.IndexByte(start, '\n') < 0 {
		t.Reader = bufio.NewReaderSize(transform.NewReader(t.Reader, runes.Map(returnAsNewline)), bufferBytes)
	}
	return t, nil
}

func returnAsNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

func (t *textFile) startsWith(prefix string) bool {
	start, _ := t.Peek(len(prefix))
	return string(start) == prefix
}

func (t *textFile) close() { _ = t.file.Close() }

// readLine returns the first limit bytes of the next line, and whether a line
// end followed it. The bytes are valid until the next call.
func (t *textFile) readLine(limit int) (line []byte, ended bool, err error) {
	t.held = t.held[:0]
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		line, err = t.ReadSlice('\n')
		t.held = append(t.held, line[:min(len(line), limit-len(t.held))]...)
	}
	if ended = err == nil; !ended && (!errors.Is(err, io.EOF) || len(t.held) == 0) {
		return nil, false, err
	}
	t.line++
	return bytes.TrimRight(t.held, "\r\n"), ended, nil
}

// cutOffGzip ends quietly where its input does, since the text up to there is good.
type cutOffGzip struct {
	io.Reader
	cutOff bool
}

func (c *cutOffGzip) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		c.cutOff, err = true, io.EOF
	}
	return n, err
}
