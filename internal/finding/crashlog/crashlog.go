// Package crashlog reduces the first line of a crash to what does not depend on who saw it, or when.
//
// It also reads the summaries in stored signatures, whose numbers have become N.
package crashlog

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

const (
	// maxLine bounds the work on one line.
	maxLine     = 4 << 10
	maxHeadline = 400
	ellipsis    = "…"
)

// pattern compiles an expression in which <n> is a number, or the N that a signature has in its place.
func pattern(expression string) *regexp.Regexp {
	return regexp.MustCompile(strings.NewReplacer(
		"<clock>", `[0-9N]+:[0-9N]+:[0-9N]+(?:[.,][0-9N]+)?`,
		"<month>", `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`,
		"<n>", `[0-9N]+`,
	).Replace(expression))
}

var (
	colour = pattern("\x1b\\[[0-9N;]*[mK]")
	// preamble is what loggers and runtimes put before a message.
	preamble = pattern(`^(?:` + strings.Join([]string{
		// A date and time, with any zone, pid and level.
		`\[?<n>[-/]<n>[-/]<n>[T ]<clock>(?:Z| ?[+-]<n>(?::<n>)?| UTC| GMT)?\]?:?\s+(?:\[<n>\] )?(?:\[?(?:ERROR|FATAL|CRITICAL)\]?\s+)?`,
		`<month> +<n> <clock> \S+ \S+: `,             // syslog
		`<n>:[MSCX] <n> <month> (?:<n> )?<clock> # `, // Redis
		`[FEWI]?<n> <clock> +<n> `,                   // glog
		`==<n>== ?`,                                  // sanitizers
		`Exception in thread "[^"]*" `,               // Java
	}, "|") + `)+`)
	rustThread = pattern(`^thread '.*?'(?: \(<n>\))? (panicked at )`)
	recovered  = pattern(`^(panic: .*?)(?: \[recovered(?:, repanicked)?\])+$`)
	// capnslog logs a panic and a fatal error alike, and Go then repeats a panic's message.
	capnslogCritical = pattern(`^C \| [\w/.-]+: `)
	simulatedPanic   = pattern(`^\S+ crashed: (panic: )`)
	targetExit       = pattern(`^(\S+) on \S+ ended by itself \((?:exit status (<n>)|signal: ([a-z ]+?))(?: \(core dumped\))?\):$`)

	zapLevel   = pattern(`^\{.*?"level":\s*"(?i:d?(panic)|(fatal))"`)
	zapConsole = pattern(`^(?:[^\t]+\t)?(?i:d?(panic)|(fatal))\t(?:(?:[^\t]+\t)?\S+\.go:<n>\t)?(.*?)(\t\{".*)?$`)
	// A field may lack its end, since a line may have been cut short.
	zapMessage = pattern(`"(?:msg|message)":\s*"((?:[^"\\]|\\.)*)`)
	zapError   = pattern(`"error":\s*"((?:[^"\\]|\\.)*)`)

	mongoLine = pattern(`^\{"t":\{"\$date":"[^"]*"\},"s":"[FE]",.*?"msg":"((?:[^"\\]|\\.)+)"(?:,"attr":(.*?))?\}?$`)

	fatal = pattern(`^(?:\{.*?"level":\s*"(?i:fatal)"|(?:[^\t]+\t)?(?i:fatal)\t|F\d{4,8} <clock> |\S+ <clock> C \| |SIG[A-Z]+: )`)
)

// signalNames are the signals that end a process, by the words that Go has for them.
var signalNames = map[string]string{
	"aborted": "SIGABRT", "bus error": "SIGBUS", "floating point exception": "SIGFPE", "hangup": "SIGHUP",
	"illegal instruction": "SIGILL", "interrupt": "SIGINT", "killed": "SIGKILL", "quit": "SIGQUIT",
	"segmentation fault": "SIGSEGV", "terminated": "SIGTERM",
}

// Headline is a crash's line without its time, level, thread, colours and logger's wrapping. A logger's
// account of a panic becomes the line that Go prints next. The headline of a headline is itself.
func Headline(line string) string {
	line = line[:min(len(line), maxLine)]
	for {
		shorter := simplify(line)
		if shorter == line {
			return line
		}
		line = shorter
	}
}

// IsFatal says whether a line is one that a program logs just before it ends itself.
// That need not be a crash: a member that was removed from its cluster may do it too.
func IsFatal(line string) bool {
	// Most lines have none of these, which are much cheaper to look for.
	hinted := strings.HasPrefix(line, "F") || strings.HasPrefix(line, "SIG") || strings.Contains(line, " C | ") ||
		strings.Contains(line, "fatal") || strings.Contains(line, "FATAL")
	return hinted && fatal.MatchString(line)
}

// Uncoloured is a line without a terminal's colour codes.
func Uncoloured(line string) string {
	if !strings.Contains(line, "\x1b") {
		return line
	}
	return colour.ReplaceAllString(line, "")
}

// simplify takes off one layer, if there is one. What it changes, it shortens.
func simplify(line string) string {
	for _, step := range []func(string) string{firstLine, Uncoloured, fromZap, fromTarget, withoutPreamble, fromRuntime, clip, fromMongo} {
		if shorter := step(line); shorter != line {
			return shorter
		}
	}
	return line
}

// firstLine takes a NUL for a line's end, as the agent does.
func firstLine(text string) string {
	text = strings.TrimLeft(strings.ToValidUTF8(text, ""), "\x00\n\r\t ")
	if end := strings.IndexAny(text, "\x00\n"); end >= 0 {
		text = text[:end]
	}
	return strings.TrimSpace(text)
}

func withoutPreamble(line string) string {
	return cmp.Or(line[len(preamble.FindString(line)):], line)
}

func fromRuntime(line string) string {
	line = rustThread.ReplaceAllString(line, "$1")
	line = capnslogCritical.ReplaceAllString(line, "panic: ")
	return recovered.ReplaceAllString(line, "$1")
}

// fromZap keeps the error of a fatal line, whose message alone says little. Go's line for a panic has only the message.
func fromZap(line string) string {
	var panics bool
	var message, fields string
	if match := zapLevel.FindStringSubmatch(line); match != nil {
		panics, message, fields = match[1] != "", field(zapMessage, line), line
	} else if match := zapConsole.FindStringSubmatch(line); match != nil {
		panics, message, fields = match[1] != "", match[3], match[4]
	}
	switch cause := field(zapError, fields); {
	case message == "":
		return line
	case panics:
		return "panic: " + message
	case cause == "":
		return "fatal: " + message
	default:
		return "fatal: " + message + ": " + cause
	}
}

// fromMongo keeps the attributes, which tell one assertion from another. It comes after clip, as stored signatures were cut before it.
func fromMongo(line string) string { return mongoLine.ReplaceAllString(line, "$1 $2") }

func field(name *regexp.Regexp, fields string) string {
	match := name.FindStringSubmatch(fields)
	if match == nil {
		return ""
	}
	var text string
	if json.Unmarshal([]byte(`"`+match[1]+`"`), &text) != nil {
		return match[1]
	}
	return text
}

// fromTarget puts what the built-in targets say of a death in the agent's words.
func fromTarget(line string) string {
	switch match := targetExit.FindStringSubmatch(line); {
	case match == nil:
		return simulatedPanic.ReplaceAllString(line, "$1")
	case match[2] != "":
		return match[1] + " exited with status " + match[2]
	case signalNames[match[3]] != "":
		return match[1] + " was killed by " + signalNames[match[3]]
	}
	return line
}

func clip(line string) string {
	if len(line) <= maxHeadline+len(ellipsis) {
		return line
	}
	return strings.ToValidUTF8(line[:maxHeadline], "") + ellipsis
}
