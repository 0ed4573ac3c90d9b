package adaptive

import "strings"

// fileRecord counts the operations on files of one shape.
type fileRecord struct {
	Made    float64 `cbor:"made"`
	Written float64 `cbor:"written"`
	// Kept counts syncs and renames.
	Kept    float64 `cbor:"kept"`
	Removed float64 `cbor:"removed"`
}

// isScratch is true of a file that is made only to be removed, as to see whether a folder can be written. No restart finds anything in it.
func (f *fileRecord) isScratch() bool {
	return f != nil && f.Kept == 0 && f.Made > 0 && 2*f.Removed >= f.Made && f.Written <= 2*f.Made
}

// noteFile takes an event, and returns the shape of its file if it has one.
func (a *atlas) noteFile(kind string) (shape string) {
	operation, isFile := strings.CutPrefix(kind, "file:")
	if operation, shape, _ = strings.Cut(operation, " "); !isFile {
		return ""
	}
	if a.Files == nil {
		a.Files = map[string]*fileRecord{}
	}
	if a.Files[shape] == nil {
		a.Files[shape] = &fileRecord{}
	}
	switch f := a.Files[shape]; operation {
	case "create":
		f.Made++
	case "write":
		f.Written++
	case "sync", "rename":
		f.Kept++
	case "unlink":
		f.Removed++
	}
	return shape
}
