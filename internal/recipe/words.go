package recipe

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	// secret is what the adapter leaves of one.
	secret = regexp.MustCompile(`\{secret:([A-Z0-9_]{1,40})\}`)
)

// Words quotes a command for a shell. Each secret becomes a variable, without which the shell refuses to run it.
func Words(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		secrets := secret.FindAllStringSubmatch(word, -1)
		for n, text := range secret.Split(word, -1) {
			if text != "" || word == "" {
				quoted[i] += quote(text)
			}
			if n < len(secrets) {
				quoted[i] += `"${QNEMESIS_SECRET_` + secrets[n][1] + `:?}"`
			}
		}
	}
	return strings.Join(quoted, " ")
}

func quote(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case !strings.ContainsFunc(text, isUnprintable):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// A terminal or a page would not pass these on as they are.
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if character := text[:size]; isUnprintable(r) || r == '\\' || r == '\'' {
			for _, b := range []byte(character) {
				fmt.Fprintf(&escaped, `\x%02x`, b)
			}
		} else {
			escaped.WriteString(character)
		}
		text = text[size:]
	}
	return "$'" + escaped.String() + "'"
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
