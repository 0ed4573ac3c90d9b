package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"qnemesis/internal/api"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

const (
	// shutdownGrace is how long requests in flight get to finish.
	shutdownGrace = 5 * time.Second
	// gcPercent is low because the heap is mostly states, which Go's default would keep as much room again for.
	gcPercent = 25
)

type serveOptions struct {
	server.Config
	listen, tokenFile, logLevel string
}

func serveCommand() *cobra.Command {
	var options serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Choose faults for Jepsen tests, over HTTP",
		Long: `Choose faults for Jepsen tests, over HTTP, and store their runs.

The server's answers become root commands on a test's nodes, so listening beyond
loopback needs a token, from ` + api.TokenVariable + ` or --token-file.`,
		Example: `  qnemesis serve
  qnemesis serve --listen 0.0.0.0:5000 --token-file token.txt --data /var/lib/qnemesis`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return options.serve(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&options.listen, "listen", "127.0.0.1:5000", "the address to listen on; port 0 picks a free port")
	flags.StringVar(&options.Data, "data", store.DefaultDir, "the folder to store runs and learning in")
	flags.StringVar(&options.tokenFile, "token-file", "", "a file that holds the token which clients must send")
	flags.StringVar(&options.logLevel, "log-level", "info", "debug, info, warning or error")
	flags.DurationVar(&options.ExpireAfter, "expire-after", server.DefaultExpireAfter, "how long a silent run stays open")
	flags.DurationVar(&options.CheckpointEvery, "checkpoint-every", server.DefaultCheckpointEvery, "how often a busy campaign's state is saved whole")
	flags.IntVar(&options.MaxOpenRuns, "max-open-runs", server.DefaultMaxOpenRuns, "how many runs may be open at once")
	flags.StringVar((*string)(&options.Mallory.Strategy), "mallory-strategy", string(nemesis.Adaptive), "for tests on Mallory's fork of Jepsen: adaptive, paper or random")
	flags.Int64Var(&options.Mallory.Seed, "mallory-seed", 0, "the seed of the first such test; each later one has the next (default random)")
	flags.BoolVar(&options.Mallory.Firewall, "mallory-firewall", false, "let such tests drop packets that this machine forwards, with nftables")
	flags.BoolVar(&options.Mallory.TrustLoopback, "mallory-trust-loopback", false, "let such tests in over loopback without the token, which they can't send")
	return cmd
}

func (o serveOptions) serve(cmd *cobra.Command) (err error) {
	log := logrus.New()
	log.SetOutput(cmd.ErrOrStderr())
	if log.Level, err = logrus.ParseLevel(o.logLevel); err != nil {
		return fmt.Errorf("--log-level %q is not debug, info, warning or error", o.logLevel)
	}
	o.Log = log
	if !cmd.Flags().Changed("mallory-seed") {
		o.Mallory.Seed = int64(rand.Int32())
	}
	if o.Token, err = readToken(o.tokenFile); err != nil {
		return err
	}
	listener, err := o.openListener()
	if err != nil {
		return err
	}
	defer listener.Close()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	handler, err := server.New(o.Config)
	if err != nil {
		return err
	}
	log.WithField("data", o.Data).Infof("listening on http://%s", listener.Addr())
	if err := errors.Join(serveUntilDone(cmd.Context(), listener, handler), handler.Close()); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

func (o serveOptions) openListener() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", o.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if o.Token == "" && !address.IP.IsLoopback() {
		return nil, fmt.Errorf("listening on %q, beyond loopback, needs a token: set %s or use --token-file", o.listen, api.TokenVariable)
	}
	network := "tcp"
	if address.IP.To4() != nil {
		// Go would take 0.0.0.0 to mean every IPv6 address too.
		network = "tcp4"
	}
	return net.ListenTCP(network, address)
}

func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler) error {
	httpServer := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 10 * time.Minute,
		// Long polls end as soon as the shutdown begins.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if httpServer.Shutdown(grace) != nil {
		return httpServer.Close()
	}
	return nil
}
