// Package logs follows log files and turns their lines into event kinds.
//
// A line's template depends on that line and the nodes' names alone, so it is
// the same on every node and in every run.
package logs

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"qnemesis/internal/finding/crashlog"
)

const (
	maxWords         = 12
	maxTemplateBytes = 96
)

var (
	messageFields = []string{"msg", "message", "Message", "MESSAGE", "@message", "M", "event", "log"}
	logfmtMessage = regexp.MustCompile(`(?:^|\s)(?:msg|message)=(?:"((?:[^"\\]|\\.)*)"|(\S+))`)
	calendar      = wordSet("Mon Tue Wed Thu Fri Sat Sun Monday Tuesday Wednesday Thursday Friday Saturday Sunday " +
		"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec January February March April June July August " +
		"September October November December AM PM UTC GMT CET CEST EST EDT PST PDT")
	units = wordSet("ns us µs ms s sec secs second seconds millisecond milliseconds min minute minutes " +
		"B kB KB MB GB KiB MiB GiB byte bytes")
	domains = wordSet("com net org io local internal lan localdomain localhost")
	closers = map[byte]byte{'[': ']', '(': ')', '{': '}', '"': '"', '\'': '\'', '`': '`'}
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// Miner finds the constant words of log lines.
type Miner struct {
	nodes map[string]bool
}

// NewMiner returns a Miner that treats the nodes' names as variables.
func NewMiner(nodes []string) Miner {
	return Miner{nodes: wordSet(strings.Join(nodes, " "))}
}

// Template returns the first constant words of a line's message. It is empty
// for a line that has none, and for an indented line, which continues another.
func (m Miner) Template(line string) string {
	line = crashlog.Uncoloured(strings.ToValidUTF8(line, ""))
	if strings.HasPrefix(line, "\t") || strings.HasPrefix(line, "  ") {
		return ""
	}
	text := message(line)
	if template := m.constantWords(withoutAsides(text)); template != "" {
		return template
	}
	// Some formats put everything in brackets, and the message in quotes.
	if _, rest, ok := strings.Cut(text, `"`); ok {
		text, _, _ = strings.Cut(rest, `"`)
	}
	return m.constantWords(text)
}

// message picks the message out of a JSON or logfmt line.
func message(line string) string {
	var fields map[string]json.RawMessage
	if strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &fields) == nil {
		return jsonMessage(fields)
	}
	if strings.Contains(line, "msg=") || strings.Contains(line, "message=") {
		if match := logfmtMessage.FindStringSubmatch(line); match != nil {
			return match[1] + match[2]
		}
	}
	return line
}

// jsonMessage falls back on the names of the fields, when none is a message.
func jsonMessage(fields map[string]json.RawMessage) string {
	for _, name := range messageFields {
		var text string
		if json.Unmarshal(fields[name], &text) == nil && text != "" {
			firstLine, _, _ := strings.Cut(text, "\n")
			return firstLine
		}
	}
	var nested map[string]json.RawMessage // as Rust's tracing writes it
	if json.Unmarshal(fields["fields"], &nested) == nil && len(nested) > 0 {
		delete(nested, "fields")
		return jsonMessage(nested)
	}
	return strings.Join(slices.Sorted(maps.Keys(fields)), " ")
}

// withoutAsides blanks what is bracketed or quoted: nearly always data.
func withoutAsides(text string) string {
	var kept strings.Builder
	for i := 0; i < len(text); i++ {
		apostrophe := text[i] == '\'' && i > 0 && unicode.IsLetter(rune(text[i-1]))
		if closer, opens := closers[text[i]]; opens && !apostrophe {
			i = asideEnd(text, i, closer)
			kept.WriteByte(' ')
		} else {
			kept.WriteByte(text[i])
		}
	}
	return kept.String()
}

// asideEnd finds what closes the aside at start, or else the end of the text.
func asideEnd(text string, start int, closer byte) int {
	depth := 1
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case closer:
			if depth--; depth == 0 {
				return i
			}
		case text[start]:
			depth++
		}
	}
	return len(text)
}

func (m Miner) constantWords(text string) string {
	var words []string
	size, afterVariable := 0, false
	for token := range strings.FieldsFuncSeq(text, isSeparator) {
		token, _, _ = strings.Cut(token, "=")
		word := strings.TrimFunc(token, isEdgePunctuation)
		if afterVariable = m.isVariable(word) || afterVariable && units[word]; afterVariable {
			continue
		}
		if size += len(word) + 1; size > maxTemplateBytes || len(words) == maxWords {
			break
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func isSeparator(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || r == ',' || r == ';' || r == '|'
}

func isEdgePunctuation(r rune) bool {
	return r != '/' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

func (m Miner) isVariable(word string) bool {
	host, _, _ := strings.Cut(word, ".")
	isHex := strings.Trim(word, "abcdefABCDEF-:") == ""
	return word == "" || strings.ContainsFunc(word, unicode.IsDigit) || strings.ContainsAny(word, `/\@`) ||
		isHex && len(word) >= 7 || calendar[word] || m.nodes[word] || m.nodes[host] ||
		word == "localhost" || host != word && domains[word[strings.LastIndexByte(word, '.')+1:]]
}
