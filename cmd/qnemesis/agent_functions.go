package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"qnemesis/internal/agent"
	"qnemesis/internal/agent/probes"
	"qnemesis/internal/agent/symbols"
)

func agentFunctionsCommand() *cobra.Command {
	var config agent.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "functions BINARY [PATTERN...]",
		Short:   "List what patterns or annotations match in an executable or shared library",
		Long:    "List the places that the agent would probe, with their offsets in the file.\nA pattern is a name in which * is anything, or a /regexp/. With none, the agent's own choice is listed; '*' lists every function.",
		Example: "  qnemesis agent functions /usr/bin/etcd 'raft.(*raft).become*' '/(?i)snapshot$/'",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				config.Functions = args[1:]
			}
			query, err := config.Query()
			if err != nil {
				return err
			}
			found, err := symbols.Find(args[0], query)
			if err != nil {
				return err
			}
			return printSites(cmd, found, asJSON)
		},
	}
	addAnnotationFlags(cmd, &config)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printSites(cmd *cobra.Command, found symbols.Result, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(found)
	}
	if len(found.Sites) == 0 {
		return errors.New(cmp.Or(strings.Join(found.Misses, "; "), "the agent would choose no function here; the pattern '*' lists those that have names"))
	}
	for _, site := range found.Sites {
		fmt.Fprintf(cmd.OutOrStdout(), "%#010x  %s\n", site.Offset, site.Name)
	}
	for _, miss := range found.Misses {
		cmd.PrintErrln(miss)
	}
	if asked := slices.DeleteFunc(found.Sites, func(site symbols.Site) bool { return site.Chosen }); len(asked) > probes.MaxSites {
		cmd.PrintErrf("%d sites: the agent probes at most %d that are asked for\n", len(asked), probes.MaxSites)
	}
	return nil
}
