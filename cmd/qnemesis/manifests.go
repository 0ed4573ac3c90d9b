package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"qnemesis/internal/api"
	"qnemesis/internal/manifests"
	"qnemesis/nemesis"
)

// passedToHunt are the flags that a worker's hunt gets as they were given. A slip that is
// caught here would otherwise show only in the logs of pods that keep failing.
var passedToHunt = []struct {
	name, usage string
	check       func(value string) error
}{
	{"vary", "NAME=a,b,c fills {NAME} in the command; repeatable", nil},
	{"strategy", "what chooses the faults", amongChoices(nemesis.Strategies()...)},
	{"fault-rate", "the faults per minute that random and jepsen-matched keep to", parsesWith(func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })},
	{"command-timeout", "end a run that takes longer", parsesWith(time.ParseDuration)},
	{"target", "a built-in target in place of a command: sim or etcd", amongChoices("sim", "etcd")},
	{"bug", "the built-in target's bug", nil},
}

func amongChoices[T ~string](choices ...T) func(string) error {
	return func(value string) error {
		if !slices.Contains(choices, T(value)) {
			return fmt.Errorf("choose from %v", choices)
		}
		return nil
	}
}

func parsesWith[T float64 | time.Duration](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		number, err := parse(value)
		if err == nil && number < 0 {
			return errors.New("it can't be negative")
		}
		return err
	}
}

type manifestsOptions struct {
	manifests.Config
	tokenFile string
}

func manifestsCommand() *cobra.Command {
	var o manifestsOptions
	cmd := &cobra.Command{
		Use:   "manifests --image IMAGE [--workers N] -- COMMAND [ARGUMENT...]",
		Short: "Print the Kubernetes objects for a hunt on many machines",
		Long: `Print the Kubernetes objects for a hunt: a server with its volume, Service and token,
and a Job of privileged pods that each run COMMAND over and over, as one campaign.
COMMAND runs in the image, with no shell. With --target, what follows -- is flags of "qnemesis run".

The output holds the token. That is from --token-file or ` + api.TokenVariable + `, or else is made
once for each --name and kept in your configuration folder, so that applying again changes nothing.`,
		Example: `  qnemesis manifests --image registry.example/qnemesis-worker:1 --workers 20 --duration 8h \
    -- jepsen-tests/run etcd --time-limit 120 | kubectl apply -f -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.New("put the command after --")
			}
			if cmd.Flags().Changed("target") {
				return nil
			}
			if len(args) == 0 {
				return errors.New("give a command after --, or --target")
			}
			return refuseFlags(cmd, "a command", "bug")
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Command = args
			return o.print(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Image, "image", "", "the workers' image, with qnemesis and all that the command needs")
	flags.StringVar(&o.ServerImage, "server-image", "", "the server's image (default: --image)")
	flags.IntVar(&o.Workers, "workers", 1, "how many pods hunt at once")
	flags.DurationVar(&o.Duration, "duration", time.Hour, "how long each pod hunts")
	flags.StringVar(&o.Name, "name", "qnemesis", "begins the objects' names; hunts with the same one share a server")
	flags.StringVar(&o.Namespace, "namespace", "", "the objects' namespace (default: kubectl's)")
	flags.StringVar(&o.Campaign, "campaign", "", "the campaign that the workers share (default: --name)")
	flags.StringVar(&o.CPU, "cpu", "1", "the cores set aside for each worker")
	flags.StringVar(&o.Memory, "memory", "4Gi", "the memory set aside for each worker, and its limit")
	flags.StringVar(&o.Storage, "storage", "10Gi", "the size of the server's volume")
	flags.StringVar(&o.StorageClass, "storage-class", "", "the class of the server's volume (default: the cluster's)")
	flags.DurationVar(&o.ExpireAfter, "expire-after", time.Hour, "how long a lost pod's run stays open; allow for your slowest checker")
	flags.StringVar(&o.tokenFile, "token-file", "", "a file that holds the server's token")
	for _, flag := range passedToHunt {
		flags.Func(flag.name, "for hunt: "+flag.usage, func(value string) error {
			o.HuntFlags = append(o.HuntFlags, "--"+flag.name+"="+value)
			if flag.check == nil {
				return nil
			}
			return flag.check(value)
		})
	}
	return cmd
}

func (o manifestsOptions) print(cmd *cobra.Command) (err error) {
	if err := o.Check(); err != nil {
		return err
	}
	if o.Token, err = o.token(cmd); err != nil {
		return err
	}
	return manifests.Write(cmd.OutOrStdout(), o.Config)
}

func (o manifestsOptions) token(cmd *cobra.Command) (string, error) {
	if token, err := readToken(o.tokenFile); err != nil || token != "" {
		return token, err
	}
	file, err := manifests.TokenFile(o.Name)
	if err != nil {
		cmd.PrintErrf("warning: the token can't be kept (%v), so the next will differ; set %s to apply this again\n", err, api.TokenVariable)
		return manifests.NewToken(), nil
	}
	return readToken(file)
}
