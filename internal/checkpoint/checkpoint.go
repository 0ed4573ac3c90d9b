// Package checkpoint is the format in which a campaign is saved: a line that
// names the format, and then parts, each with a name and a version of its own.
//
// After the line, all is frames: a length, that many bytes, and the CRC-32C of
// everything up to there. A part is a frame with its version and name, frames
// of data, and an empty frame. Another empty frame ends the checkpoint. So no
// byte is used before it is checked, and no part has to fit in memory twice.
package checkpoint

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Format is a checkpoint's first line.
const Format = "qnemesis campaign 2\n"

// Label identifies a part. Its version changes whenever the older data would be misread.
type Label struct {
	Name    string
	Version uint32
}

func (l Label) String() string { return fmt.Sprintf("%q, version %d", l.Name, l.Version) }

// Part is a piece of state that is saved and loaded by itself.
type Part struct {
	Label
	// Save is nil for an older version that is only read.
	Save func(io.Writer) error
	Load func(io.Reader) error
}

// Under returns the parts with a prefix on their names.
func Under(prefix string, parts []Part) []Part {
	renamed := make([]Part, len(parts))
	for i, part := range parts {
		part.Name = prefix + "/" + part.Name
		renamed[i] = part
	}
	return renamed
}

// Verbatim is a part that is saved as it was read.
func Verbatim(label Label, data []byte) Part {
	return Part{Label: label, Save: func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}}
}

// Write saves the parts, in order.
func Write(w io.Writer, parts []Part) error {
	if _, err := io.WriteString(w, Format); err != nil {
		return err
	}
	frames := &frameWriter{to: w}
	data := bufio.NewWriterSize(frames, maxFrame)
	for _, part := range parts {
		if part.Save == nil {
			continue
		}
		header := append(binary.BigEndian.AppendUint32(nil, part.Version), part.Name...)
		if err := errors.Join(frames.frame(header), part.Save(data), data.Flush(), frames.frame(nil)); err != nil {
			return fmt.Errorf("part %v: %w", part.Label, err)
		}
	}
	return frames.frame(nil)
}

// Read gives visit each part in turn. Whatever it leaves unread is checked all the same.
func Read(r io.Reader, visit func(Label, io.Reader) error) error {
	format := make([]byte, len(Format))
	if _, err := io.ReadFull(r, format); err != nil {
		return errCutShort
	}
	if string(format) != Format {
		return fmt.Errorf("it begins %q, so it is damaged, or from a later version of qnemesis", format)
	}
	frames := &frameReader{from: r}
	for {
		header, err := frames.frame()
		if err != nil || len(header) == 0 {
			return err
		}
		if len(header) < 4 {
			return errDamaged
		}
		label, data := Label{string(header[4:]), binary.BigEndian.Uint32(header)}, &dataReader{frames: frames}
		if err = visit(label, data); err == nil {
			_, err = io.Copy(io.Discard, data)
		}
		if err != nil {
			return fmt.Errorf("part %v: %w", label, err)
		}
	}
}
