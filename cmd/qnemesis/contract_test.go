package main

import (
	"fmt"
	"testing"

	"github.com/spf13/pflag"

	"qnemesis/internal/contract"
)

func TestContractOfFlags(t *testing.T) {
	root := rootCommand()
	root.InitDefaultVersionFlag()
	root.InitDefaultCompletionCmd()
	var lines []string
	for _, cmd := range withSubcommands(root) {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, fmt.Sprintf("%s %s: short for %s", cmd.Parent().CommandPath(), alias, cmd.Name()))
		}
		describe := func(flag *pflag.Flag) {
			line := fmt.Sprintf("%s --%s: %s %q", path, flag.Name, flag.Value.Type(), flag.DefValue)
			if flag.NoOptDefVal != "" && flag.Value.Type() != "bool" {
				line += fmt.Sprintf(", or %q when given alone", flag.NoOptDefVal)
			}
			if lines = append(lines, line); flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s: short for --%s", path, flag.Shorthand, flag.Name))
			}
		}
		cmd.LocalFlags().VisitAll(describe)
		cmd.InheritedFlags().VisitAll(describe)
	}
	contract.KeepLines(t, "flags.txt", lines)
}
