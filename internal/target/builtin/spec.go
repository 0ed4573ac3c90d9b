// Package builtin runs one test on a target that needs no Jepsen, and stores it with its history.
package builtin

import (
	"cmp"
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/registry"
	"qnemesis/internal/target"
	"qnemesis/internal/target/etcd"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

// Spec is all that defines a run on a built-in target. It is saved beside the history.
type Spec struct {
	Target        string           `json:"target"`
	Bug           string           `json:"bug"`
	Strategy      nemesis.Strategy `json:"strategy"`
	Seed          int64            `json:"seed"`
	Duration      time.Duration    `json:"duration"`
	Interval      time.Duration    `json:"interval"`
	FaultRate     float64          `json:"fault-rate"`
	KeepGoing     bool             `json:"keep-going"`
	RecoveryLimit TextDuration     `json:"recovery-limit,omitempty"`
	Observe       sim.Observation  `json:"observe,omitempty"`
	UselessFaults int              `json:"useless-faults,omitempty"`
	NoisyKinds    int              `json:"noisy-kinds,omitempty"`
	Nodes         int              `json:"nodes,omitempty"`
	Agent         bool             `json:"agent,omitempty"`
	Functions     []string         `json:"functions,omitempty"`
}

// TextDuration is saved as people write it, since it ends up in schedules.
type TextDuration time.Duration

var _ encoding.TextMarshaler = TextDuration(0)

// MarshalText writes such as 1m30s.
func (d TextDuration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads what MarshalText writes.
func (d *TextDuration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = TextDuration(parsed)
	return err
}

// Test is a run that is ready to be performed.
type Test struct {
	Setup nemesis.Setup
	// Strategy, if it is set, takes the place of the one that Setup names. A run with one can't use a server.
	Strategy strategy.Strategy
	// Progress may be nil.
	Progress Progress

	spec Spec
	// run keeps any files of the target's own in folder.
	run func(ctx context.Context, chooser target.Chooser, history io.Writer, folder string) (target.Result, error)
}

// Test returns the test that the spec defines, or says what is wrong with it.
func (s Spec) Test() (ready Test, err error) {
	if s.RecoveryLimit < 0 {
		return ready, errors.New("--recovery-limit must be positive")
	}
	if _, err := registry.New(s.Strategy); err != nil {
		return Test{}, err
	}
	options := target.Options{
		Strategy: s.Strategy, Seed: s.Seed, Duration: s.Duration, Interval: s.Interval,
		FaultRate: s.FaultRate, StopAtFinding: !s.KeepGoing,
	}
	switch s.Target {
	case "sim":
		ready, err = s.sim(options)
	case "etcd":
		ready, err = s.etcd(options)
	default:
		err = fmt.Errorf("there is no target %q: choose sim or etcd", s.Target)
	}
	ready.spec, ready.Setup.RecoveryLimit = s, time.Duration(s.RecoveryLimit)
	if err != nil {
		return ready, err
	}
	settings, err := json.Marshal(s)
	ready.Setup.TargetSettings = string(settings)
	return ready, err
}

func (s Spec) sim(options target.Options) (Test, error) {
	if s.Nodes != 0 {
		return Test{}, errors.New("--nodes is for --target etcd: the simulated cluster has five")
	}
	if s.Agent || len(s.Functions) > 0 {
		return Test{}, errors.New("--agent and --function are for --target etcd: the simulated cluster has --observe")
	}
	config := sim.Config{Options: options, Bug: s.Bug, Observe: s.Observe, UselessFaults: s.UselessFaults, NoisyKinds: s.NoisyKinds}
	run := func(ctx context.Context, chooser target.Chooser, history io.Writer, _ string) (target.Result, error) {
		config.History = history
		return sim.Run(ctx, config, chooser)
	}
	return Test{Setup: config.Setup(), run: run}, config.Validate()
}

func (s Spec) etcd(options target.Options) (Test, error) {
	if cmp.Or(s.Observe, sim.None) != sim.None || s.UselessFaults != 0 || s.NoisyKinds != 0 {
		return Test{}, errors.New("--observe, --useless-faults and --noisy-kinds are for --target sim")
	}
	config := etcd.Config{Options: options, Bug: s.Bug, Nodes: s.Nodes, Functions: s.Functions}
	if s.Agent {
		self, err := os.Executable()
		if err != nil {
			return Test{}, err
		}
		config.Agent = self
	}
	if err := config.Validate(); err != nil {
		return Test{}, err
	}
	run := func(ctx context.Context, chooser target.Chooser, history io.Writer, folder string) (target.Result, error) {
		config.History, config.LogDir = history, folder
		return etcd.Run(ctx, config, chooser)
	}
	return Test{Setup: config.Setup(), run: run}, nil
}
