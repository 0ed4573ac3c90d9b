package checkpoint

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

const maxFrame = 64 << 10

var (
	errDamaged  = errors.New("it is damaged: a checksum doesn't match")
	errCutShort = errors.New("it is damaged: it ends too soon")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type frameWriter struct {
	to     io.Writer
	sum    uint32
	buffer []byte
}

func (w *frameWriter) frame(data []byte) error {
	if len(data) > maxFrame {
		return errors.New("its name is too long")
	}
	w.buffer = append(binary.BigEndian.AppendUint32(w.buffer[:0], uint32(len(data))), data...)
	w.sum = crc32.Update(w.sum, castagnoli, w.buffer)
	w.buffer = binary.BigEndian.AppendUint32(w.buffer, w.sum)
	_, err := w.to.Write(w.buffer)
	return err
}

func (w *frameWriter) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, maxFrame) {
		if err := w.frame(chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

type frameReader struct {
	from   io.Reader
	sum    uint32
	buffer []byte
}

// frame returns the next frame's data, which is valid until the next call.
func (r *frameReader) frame() ([]byte, error) {
	length, err := r.take(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length)
	if size > maxFrame {
		return nil, errDamaged
	}
	r.sum = crc32.Update(r.sum, castagnoli, length)
	rest, err := r.take(int(size) + 4)
	if err != nil {
		return nil, err
	}
	if r.sum = crc32.Update(r.sum, castagnoli, rest[:size]); r.sum != binary.BigEndian.Uint32(rest[size:]) {
		return nil, errDamaged
	}
	return rest[:size], nil
}

func (r *frameReader) take(n int) ([]byte, error) {
	r.buffer = slices.Grow(r.buffer[:0], n)[:n]
	_, err := io.ReadFull(r.from, r.buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	return r.buffer, err
}

// dataReader reads frames up to an empty one.
type dataReader struct {
	frames *frameReader
	left   []byte
	err    error
}

func (r *dataReader) Read(into []byte) (int, error) {
	if len(r.left) == 0 && r.err == nil {
		if r.left, r.err = r.frames.frame(); r.err == nil && len(r.left) == 0 {
			r.err = io.EOF
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(into, r.left)
	r.left = r.left[n:]
	return n, nil
}
