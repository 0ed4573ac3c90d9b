package main

import (
	"cmp"
	"context"
	"encoding"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"qnemesis/internal/target"
	"qnemesis/internal/target/etcd"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

// runSpec is all that defines a run on a built-in target. It is saved beside the history.
type runSpec struct {
	Target        string           `json:"target"`
	Bug           string           `json:"bug"`
	Strategy      nemesis.Strategy `json:"strategy"`
	Seed          int64            `json:"seed"`
	Duration      time.Duration    `json:"duration"`
	Interval      time.Duration    `json:"interval"`
	FaultRate     float64          `json:"fault-rate"`
	KeepGoing     bool             `json:"keep-going"`
	RecoveryLimit textDuration     `json:"recovery-limit,omitempty"`
	Observe       sim.Observation  `json:"observe,omitempty"`
	UselessFaults int              `json:"useless-faults,omitempty"`
	NoisyKinds    int              `json:"noisy-kinds,omitempty"`
	Nodes         int              `json:"nodes,omitempty"`
	Agent         bool             `json:"agent,omitempty"`
	Functions     []string         `json:"functions,omitempty"`
}

// textDuration is saved as people write it, since it ends up in schedules.
type textDuration time.Duration

var _ encoding.TextMarshaler = textDuration(0)

func (d textDuration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *textDuration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = textDuration(parsed)
	return err
}

// builtInTarget is a target that is ready to run, and keeps any files of its own in folder.
type builtInTarget struct {
	setup nemesis.Setup
	run   func(ctx context.Context, chooser target.Chooser, history io.Writer, folder string) (target.Result, error)
}

var defaultDurations = map[string]time.Duration{"sim": 10 * time.Minute, "etcd": time.Minute}

func (s runSpec) builtIn() (ready builtInTarget, err error) {
	if s.RecoveryLimit < 0 {
		return ready, errors.New("--recovery-limit must be positive")
	}
	if _, err := nemesis.NewCampaign(s.Strategy); err != nil {
		return builtInTarget{}, err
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
	ready.setup.RecoveryLimit = time.Duration(s.RecoveryLimit)
	return ready, err
}

func (s runSpec) sim(options target.Options) (builtInTarget, error) {
	if s.Nodes != 0 {
		return builtInTarget{}, errors.New("--nodes is for --target etcd: the simulated cluster has five")
	}
	if s.Agent || len(s.Functions) > 0 {
		return builtInTarget{}, errors.New("--agent and --function are for --target etcd: the simulated cluster has --observe")
	}
	config := sim.Config{Options: options, Bug: s.Bug, Observe: s.Observe, UselessFaults: s.UselessFaults, NoisyKinds: s.NoisyKinds}
	run := func(ctx context.Context, chooser target.Chooser, history io.Writer, _ string) (target.Result, error) {
		config.History = history
		return sim.Run(ctx, config, chooser)
	}
	return builtInTarget{config.Setup(), run}, config.Validate()
}

func (s runSpec) etcd(options target.Options) (builtInTarget, error) {
	if cmp.Or(s.Observe, sim.None) != sim.None || s.UselessFaults != 0 || s.NoisyKinds != 0 {
		return builtInTarget{}, errors.New("--observe, --useless-faults and --noisy-kinds are for --target sim")
	}
	config := etcd.Config{Options: options, Bug: s.Bug, Nodes: s.Nodes, Functions: s.Functions}
	if s.Agent {
		self, err := os.Executable()
		if err != nil {
			return builtInTarget{}, err
		}
		config.Agent = self
	}
	if err := config.Validate(); err != nil {
		return builtInTarget{}, err
	}
	run := func(ctx context.Context, chooser target.Chooser, history io.Writer, folder string) (target.Result, error) {
		config.History, config.LogDir = history, folder
		return etcd.Run(ctx, config, chooser)
	}
	return builtInTarget{config.Setup(), run}, nil
}
