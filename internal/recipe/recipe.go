// Package recipe writes the shell commands that replay and shrink a finding. It never runs one:
// a command that came from a store or over the network is only shown, as quoted words.
package recipe

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/protocol"
)

// SecondsMark in a command stands for the schedule's length.
const SecondsMark = "{seconds}"

// Fill gives a run's findings their Reproduce, if it is known how the run was started.
func Fill(doc *protocol.Document, test *protocol.Setup, data string) {
	for i := range doc.Findings {
		if origin := test.Origin; test.TargetSettings != "" {
			doc.Findings[i].Reproduce = Command("replay", doc.Findings[i].ID, data, nil)
		} else if origin != nil && len(origin.Command) > 0 {
			doc.Findings[i].Reproduce = Command("replay", doc.Findings[i].ID, data, origin)
		}
	}
}

// Command is the one that is to replay or shrink a finding in a data folder or, with no folder, a file. A built-in target has no origin.
func Command(verb, name, data string, origin *protocol.Origin) string {
	words := []string{program(), verb, name}
	if data != "" {
		absolute, _ := filepath.Abs(data) // It fails only if the working folder is gone.
		words = append(words, "--data", absolute)
	}
	if origin == nil {
		return Words(words...)
	}
	if origin.Folder != "" {
		words = append(words, "--in", origin.Folder)
	}
	return Words(slices.Concat(words, []string{"--"}, Once(origin.Command))...)
}

// Once returns a Jepsen command that runs one test, for as long as a schedule needs.
func Once(command []string) []string {
	values := map[string]string{"--time-limit": SecondsMark, "--test-count": "1"}
	words := slices.Clone(command)
	for i, word := range command {
		if flag, _, joined := strings.Cut(word, "="); joined && values[flag] != "" {
			words[i] = flag + "=" + values[flag]
		} else if i > 0 {
			words[i] = cmp.Or(values[command[i-1]], word)
		}
	}
	return words
}

// WithSeconds returns a command with a time limit in place of its SecondsMark.
func WithSeconds(command []string, limit time.Duration) (words []string) {
	for _, word := range command {
		words = append(words, strings.ReplaceAll(word, SecondsMark, fmt.Sprint(int64(limit/time.Second)+1)))
	}
	return words
}

// Portable leaves out of a command the settings that only say where this machine keeps things.
func Portable(command []string) []string {
	words := slices.DeleteFunc(slices.Clone(command), func(word string) bool {
		return strings.HasPrefix(word, "JEPSEN_CLASSPATH=") || strings.HasPrefix(word, "JAVA_HOME=")
	})
	if len(words) > 1 && words[0] == "env" && !strings.Contains(words[1], "=") {
		return words[1:]
	}
	return words
}

// program is our path, unless our name alone would find us or we are a library in another program.
var program = sync.OnceValue(func() string {
	const name = "qnemesis"
	self, err := os.Executable()
	if build, _ := debug.ReadBuildInfo(); err != nil || build == nil || build.Path != "qnemesis/cmd/qnemesis" || strings.Contains(self, "/go-build") {
		return name
	}
	found, _ := exec.LookPath(name)
	if found, _ = filepath.EvalSymlinks(found); found == self {
		return name
	}
	return self
})

// commandVariable tells the adapter how its test was started, when that was by way of a command of ours.
const commandVariable = "QNEMESIS_COMMAND"

// Told returns the setting of the environment that tells the adapter of a command in a folder, which may be relative.
func Told(folder string, command []string) string {
	folder, _ = filepath.Abs(folder) // The command would fail too.
	return fmt.Sprintf("%s=%s\x1f%s", commandVariable, folder, strings.Join(command, "\x1f"))
}

// TellOfSelf has the adapter told of this very process, unless it is to be told of one that started us.
func TellOfSelf() error {
	if os.Getenv(commandVariable) != "" {
		return nil
	}
	_, value, _ := strings.Cut(Told(".", slices.Concat([]string{program()}, os.Args[1:])), "=")
	return os.Setenv(commandVariable, value)
}
