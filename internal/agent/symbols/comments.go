package symbols

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// annotation is an INSTRUMENT_FUNC or INSTRUMENT_BB comment.
type annotation struct {
	isFunction bool
	// comment is the comment's line, and line the code that it is about.
	comment, line int
}

var (
	annotationComment = regexp.MustCompile(`(?://|/\*)\s*INSTRUMENT_(FUNC|BB)\b`)
	// notCode starts comments, attributes, directives and opening braces.
	notCode = regexp.MustCompile(`^\s*($|//|/\*|\*[\s/]|\*$|#|\{\s*$)`)
)

// annotations finds the comments in a source file. One on a line of its own is
// about the next line of code; one after code is about that code.
func annotations(source []byte) []annotation {
	if !bytes.Contains(source, []byte("INSTRUMENT_")) {
		return nil
	}
	var found, waiting []annotation
	for i, text := range bytes.Split(source, []byte("\n")) {
		if match := annotationComment.FindSubmatch(text); match != nil {
			waiting = append(waiting, annotation{isFunction: string(match[1]) == "FUNC", comment: i + 1})
		}
		if len(waiting) > 0 && !notCode.Match(text) {
			for _, a := range waiting {
				a.line = i + 1
				found = append(found, a)
			}
			waiting = nil
		}
	}
	return found
}

// readSource reads the file that was compiled as path: from the longest tail
// of path that is under sources, if given. It returns nil if there is none.
func readSource(path, sources string) []byte {
	for tail, more := path, true; more; _, tail, more = strings.Cut(tail, "/") {
		candidate := filepath.Join(sources, tail)
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() {
			source, _ := os.ReadFile(candidate)
			return source
		}
		if sources == "" {
			break
		}
	}
	return nil
}
