package main

import (
	"errors"

	"github.com/spf13/cobra"

	"qnemesis/internal/repro"
	"qnemesis/internal/store"
	"qnemesis/internal/strategy"
	"qnemesis/server"
)

// newStage returns the stage that replay and shrink play their schedules on, set by the command's flags and arguments.
func newStage(cmd *cobra.Command) *repro.Stage {
	stage := &repro.Stage{}
	cmd.Flags().StringVar(&stage.Data, "data", store.DefaultDir, "the folder that runs are stored in")
	cmd.Flags().DurationVar(&stage.Timeout, "command-timeout", 0, "end the command if one run takes longer (default: 20m more than the schedule)")
	cmd.Flags().StringVar(&stage.Folder, "in", "", "the folder to run the command in")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash == -1 && len(args) == 1 || dash == 1 && len(args) > 1 {
			stage.Command, stage.Log, stage.Progress = args[1:], cmd.ErrOrStderr(), runProgress(cmd.ErrOrStderr())
			return nil
		}
		return errors.New("give one finding or file, and any command after --")
	}
	stage.Serve = replayServers(cmd)
	return stage
}

func replayServers(cmd *cobra.Command) func(string, strategy.Strategy) (repro.Server, error) {
	return func(data string, replay strategy.Strategy) (repro.Server, error) {
		private, err := openServer(server.Config{Data: data, Replay: replay}, cmd.ErrOrStderr())
		if err != nil {
			return repro.Server{}, err
		}
		return repro.Server{Server: private.Server, Close: private.close}, nil
	}
}
