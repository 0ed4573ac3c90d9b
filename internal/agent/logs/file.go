package logs

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"
)

const (
	maxLineBytes = 16 << 10
	markBytes    = 256
	// maxReadBytes keeps one flooded file from starving the others.
	maxReadBytes = 4 << 20
)

// file reads the lines that are added to one open file.
type file struct {
	*os.File
	identity os.FileInfo
	offset   int64
	// mark is the last bytes read. If they change, the file was truncated,
	// even if it has since grown past offset.
	mark    []byte
	partial []byte
	// binary is set while the file's head is not a log's. noisy is set while the bytes being read are not text.
	binary, noisy bool
	// judged is set once enough of the head has been seen to know that it is a log's.
	judged bool
	// lastUsed is when the file last grew, or had a name that is followed.
	lastUsed time.Time
}

func openFile(path string, skipExisting bool) (*file, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	f := &file{File: handle, identity: info}
	if skipExisting {
		f.offset = info.Size()
		f.mark = make([]byte, min(f.offset, markBytes))
		_, _ = f.ReadAt(f.mark, f.offset-int64(len(f.mark))) // a short read looks like truncation, as it is
	}
	return f, nil
}

// read passes on the new, complete lines.
func (f *file) read(scratch []byte, line func(string)) error {
	if f.binary {
		if f.judge(); f.binary {
			return nil
		}
	}
	for start := f.offset; f.offset-start < maxReadBytes; {
		n, err := f.ReadAt(scratch, f.offset-int64(len(f.mark)))
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		fresh, intact := bytes.CutPrefix(scratch[:n], f.mark)
		if !intact {
			f.flush(line)
			f.offset, f.mark, f.judged = 0, nil, false
			continue
		}
		if f.judge(); f.binary || len(fresh) == 0 {
			break
		}
		f.noisy = isNoise(scratch[:n])
		f.offset += int64(len(fresh))
		f.mark = append(f.mark[:0], scratch[max(0, n-markBytes):n]...)
		f.lastUsed = time.Now()
		f.split(fresh, line)
	}
	return nil
}

// judge looks at the file's head until that is settled. A binary file never is, since it may be truncated.
func (f *file) judge() {
	if f.judged {
		return
	}
	var head [HeadBytes]byte
	n, _ := f.ReadAt(head[:], 0) // read reports any error
	f.binary = IsBinary(head[:n])
	f.judged = n == HeadBytes && !f.binary
	if f.binary {
		f.partial = f.partial[:0]
	}
}

// split also ends a line at a NUL. A crash, or truncation under a writer without O_APPEND, leaves a run of them.
func (f *file) split(data []byte, line func(string)) {
	for piece := range bytes.Lines(data) {
		for {
			text, rest, ended := bytes.Cut(piece, []byte{0})
			f.partial = append(f.partial, text[:min(len(text), maxLineBytes-len(f.partial))]...)
			if ended || bytes.HasSuffix(text, []byte{'\n'}) {
				f.flush(line)
			}
			if piece = bytes.TrimLeft(rest, "\x00"); len(piece) == 0 {
				break
			}
		}
	}
}

// flush passes on the line in hand, ended or not.
func (f *file) flush(line func(string)) {
	if text := bytes.TrimRight(f.partial, "\r\n"); len(text) > 0 {
		line(string(text))
	}
	f.partial = f.partial[:0]
}
