package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

var rewrite = flag.Bool("rewrite", false, "write docs/commands.md anew")

const commandsPreface = `# Commands

<!-- Written by: go test ./cmd/qnemesis -run CommandsPage -rewrite -->

Each command's ` + "`--help`" + ` also has examples and its exit statuses. For completion, run ` + "`source <(qnemesis completion bash)`" + `, or zsh or fish.
`

// flagLines describes a command's own flags, by name.
func flagLines(cmd *cobra.Command) map[string]string {
	lines := map[string]string{}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		_, usage := pflag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			usage += " (default " + strings.Trim(f.DefValue, "[]") + ")"
		}
		lines[f.Name] = fmt.Sprintf("%-25s %s\n", strings.TrimSuffix("--"+f.Name+", -"+f.Shorthand, ", -"), usage)
	})
	return lines
}

func commandsPage() string {
	page, root := commandsPreface, rootCommand()
	compare, _, err := root.Find([]string{"compare"})
	must.Do(err)
	for _, cmd := range withSubcommands(root)[1:] {
		if cmd.Hidden && !cmd.HasSubCommands() {
			continue
		}
		page += fmt.Sprintf("\n## `%s`\n\n%s.", strings.TrimSuffix(strings.TrimPrefix(cmd.UseLine(), "qnemesis "), " [flags]"), cmd.Short)
		var own, shared []string
		for name, line := range flagLines(cmd) {
			if cmd != compare && cmd.Name() == compare.Name() && line == flagLines(compare)[name] {
				shared = append(shared, "`--"+name+"`")
			} else {
				own = append(own, line)
			}
		}
		if slices.Sort(shared); shared != nil {
			page += " It also takes these flags of `compare`: " + strings.Join(shared, ", ") + "."
		}
		page += "\n\n```text\n" + strings.Join(slices.Sorted(slices.Values(own)), "") + "```\n"
	}
	return page
}

func TestCommandsPageHasTodaysFlags(t *testing.T) {
	path := testneed.Repo("docs", "commands.md")
	if *rewrite {
		must.Do(os.WriteFile(path, []byte(commandsPage()), 0o600))
	}
	if fileText(t, path) != commandsPage() {
		t.Error("docs/commands.md is out of date: run this test with -rewrite")
	}
}

var (
	fenced   = regexp.MustCompile("(?s)```.*?```")
	link     = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unlinked = regexp.MustCompile(`[^\pL\d _-]`)
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	prose := func(page string) string { return fenced.ReplaceAllString(fileText(t, page), "") }
	pages := slices.Concat(must.Get(filepath.Glob(testneed.Repo("*.md"))), must.Get(filepath.Glob(testneed.Repo("docs", "*.md"))),
		must.Get(filepath.Glob(testneed.Repo("jepsen-tests", "*", "*.md"))))
	for _, page := range pages {
		for _, found := range link.FindAllStringSubmatch(prose(page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if found[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(target), -1), func(h []string) bool {
				return strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == found[2]
			}) {
				t.Errorf("%s: %s has no heading %s", page, target, found[2])
			}
		}
	}
}
