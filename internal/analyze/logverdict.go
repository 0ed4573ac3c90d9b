package analyze

import (
	"bytes"
	"errors"
	"regexp"

	"qnemesis/edn"
	"qnemesis/internal/results"
)

var (
	// banner is Jepsen's last word. After a quotation mark, it is someone else's mention of it.
	banner  = regexp.MustCompile(`(?m)^[^'"\n]*?(Everything looks good!|Analysis invalid!|Errors occurred during analysis)`)
	banners = map[string]edn.Value{
		"Everything looks good!": edn.Bool(true), "Analysis invalid!": edn.Bool(false), "Errors occurred during analysis": unknown,
	}
	notValid = regexp.MustCompile(`:valid\?\s+(?:false|nil|:)`)
)

// logVerdict reads the results that jepsen.core logs, and the banner beside them.
// Some versions of Jepsen say "Everything looks good!" of :valid? :unknown.
type logVerdict struct {
	// entry is the message that jepsen.core is logging, which began on the line entryLine.
	entry     []byte
	entryLine int
	checked   results.Verdict
	// banner is the worst so far, and doubted says that some line has a :valid? that isn't true.
	banner  edn.Value
	doubted bool
}

// add takes each line that is no op.
func (v *logVerdict) add(line logLine, number int) (err error) {
	if line.logger != "" {
		err = v.endEntry()
	}
	if line.logger == "core" {
		v.entryLine = number
	}
	if v.entryLine > 0 && len(v.entry) < maxResultsBytes {
		v.entry = append(append(v.entry, line.message...), '\n')
	}
	if line.logger == "" || line.logger == "core" {
		for _, match := range banner.FindAllSubmatch(line.message, -1) {
			v.banner = worse(v.banner, banners[string(match[1])])
		}
		v.doubted = v.doubted || notValid.Match(line.message)
	}
	return err
}

func (v *logVerdict) endEntry() error {
	entry, line := v.entry, v.entryLine
	v.entry, v.entryLine = v.entry[:0], 0
	start := 0
	// The first versions put the banner before the results.
	if at := banner.FindIndex(entry[:min(len(entry), longestPrefix)]); at != nil && !bytes.Contains(entry[:at[1]], []byte("{")) {
		start = at[1] + max(0, bytes.IndexByte(entry[at[1]:], '{'))
	}
	form, _, err := edn.Cut(entry[start:])
	if err != nil {
		return nil
	}
	checked, err := results.Parse(form)
	var syntax *edn.SyntaxError
	if errors.Is(err, results.ErrRepeated) && errors.As(err, &syntax) {
		syntax.Line += line - 1 + bytes.Count(entry[:start], []byte("\n"))
		return syntax
	}
	if err == nil && worse(v.checked.Valid, checked.Valid).Name() == checked.Valid.Name() {
		v.checked = checked
	}
	return nil
}

// verdict has no Valid if the log has neither results nor a banner.
func (v *logVerdict) verdict() results.Verdict {
	verdict := v.checked
	if verdict.Valid.IsZero() && v.doubted && !v.banner.IsZero() {
		verdict.Valid = unknown
	}
	verdict.Valid = worse(verdict.Valid, v.banner)
	return verdict
}

func worse(a, b edn.Value) edn.Value {
	rank := map[string]int{"true": 1, "unknown": 2, "false": 3}
	if rank[b.Name()] > rank[a.Name()] {
		return b
	}
	return a
}
