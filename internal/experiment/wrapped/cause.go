package wrapped

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	// tailBytes holds several of Clojure's stack traces.
	tailBytes   = 256 << 10
	tailLines   = 15
	longestLine = 600
)

var (
	// crashMark is what Jepsen, the JVM or Clojure prints before the exception that ended a test.
	crashMark = regexp.MustCompile(`Jepsen broke\. Here's why:|Test crashed!?|Exception in thread "main"|(?m)^(?:Execution|Syntax) error .*`)
	frame     = regexp.MustCompile(`^\s+(at |\.\.\. \d+ )|^Full report at:`)
	logLine   = regexp.MustCompile(`^(INFO|WARN|ERROR) ?\[|^\d{4}-\d\d-\d\d \d\d:`)
	varying   = regexp.MustCompile(`[0-9a-f]*[0-9][0-9a-f]*|/tmp/\S+`)
)

// Failure is why a run has no verdict, or a command no run.
type Failure struct {
	// What says what became of the command, and Cause is its own last word on that, if it had one.
	What, Cause string
	// Log is the file with the command's output.
	Log string
	end []string
}

// Message is the failure in one line.
func (f *Failure) Message() string {
	if f.Cause == "" {
		return f.What
	}
	return f.What + ": " + f.Cause
}

// Error adds the end of the output to the Message.
func (f *Failure) Error() string {
	if len(f.end) == 0 {
		return f.Message()
	}
	return fmt.Sprintf("%s\nIts output is in %s, and ends:\n  %s", f.Message(), f.Log, strings.Join(f.end, "\n  "))
}

// Shape is the same for messages that differ only in their numbers and temporary files.
func Shape(message string) string { return varying.ReplaceAllString(message, "#") }

// failureIn explains a failure by what a log has from an offset on.
func failureIn(log *os.File, from int64, what string) *Failure {
	failure := &Failure{What: what, Log: log.Name()}
	size := sizeOf(log)
	from = max(from, size-tailBytes)
	text, _ := io.ReadAll(io.NewSectionReader(log, from, size-from)) // It is a failure with or without its output.
	if output := strings.TrimSpace(string(text)); output != "" {
		lines := strings.Split(output, "\n")
		failure.Cause, failure.end = causeIn(output), lines[max(0, len(lines)-tailLines):]
	}
	return failure
}

func sizeOf(log *os.File) int64 {
	info, err := log.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// causeIn finds the exception that ended a test, or else the last line that says anything.
func causeIn(output string) string {
	marks := crashMark.FindAllStringIndex(output, -1)
	if len(marks) == 0 {
		lines := slices.DeleteFunc(strings.Split(output, "\n"), frame.MatchString)
		return oneLine(lines[max(0, len(lines)-1):])
	}
	last := marks[len(marks)-1]
	trace := output[last[1]:]
	message := messageOf(trace)
	if at := strings.LastIndex(trace, "\nCaused by: "); at >= 0 {
		if root := messageOf(trace[at+len("\nCaused by: "):]); strings.Contains(message, root) {
			message = root
		} else {
			message += ", caused by " + root
		}
	}
	return cmp.Or(message, output[last[0]:last[1]])
}

// messageOf takes the lines of an exception that come before its frames.
func messageOf(trace string) string {
	lines := strings.Split(trace, "\n")
	if end := slices.IndexFunc(lines, func(line string) bool { return frame.MatchString(line) || logLine.MatchString(line) }); end >= 0 {
		lines = lines[:end]
	}
	return oneLine(lines)
}

// oneLine cuts a long text in the middle, since Jepsen puts a failed command first and its complaint last.
func oneLine(lines []string) string {
	text := []rune(strings.Join(strings.Fields(strings.Join(lines, " ")), " "))
	if len(text) > longestLine {
		return string(text[:longestLine/2]) + " … " + string(text[len(text)-longestLine/2:])
	}
	return string(text)
}
