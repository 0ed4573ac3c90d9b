package symbols

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Patterns chooses functions by name.
type Patterns []pattern

type pattern struct {
	text    string
	matches *regexp.Regexp
}

// Compile reads patterns. Each is a whole name in which * stands for anything,
// so that Go's raft.(*raft).become* needs no escapes, or a /regular expression/.
func Compile(texts []string) (Patterns, error) {
	var patterns Patterns
	for _, text := range texts {
		if text == "" {
			return nil, errors.New("a function pattern is empty")
		}
		expression := "^" + strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*") + "$"
		if len(text) > 2 && text[0] == '/' && text[len(text)-1] == '/' {
			expression = text[1 : len(text)-1]
		}
		matches, err := regexp.Compile(expression)
		if err != nil {
			return nil, fmt.Errorf("function pattern %s: %w", text, err)
		}
		patterns = append(patterns, pattern{text, matches})
	}
	return patterns, nil
}
