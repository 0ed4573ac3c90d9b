package repro

import (
	"context"
	"errors"
	"strings"
	"time"

	"qnemesis/internal/engine"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy/replay"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

// OnSim replays on the simulated cluster, with no server. Each replay sets the
// configuration's strategy, seed and duration.
func OnSim(config sim.Config, recoveryLimit time.Duration) Replay {
	return func(ctx context.Context, s Schedule) (Outcome, error) {
		config := config
		config.Strategy, config.Seed, config.Duration, config.StopAtFinding = protocol.Replay, s.Seed, s.Until, stopsAtFinding(s)
		setup, players := config.Setup(), replay.New(s.Script)
		setup.RecoveryLimit = recoveryLimit
		run, err := engine.NewCampaign(protocol.Replay, players).Start("replay", setup)
		if err != nil {
			return Outcome{}, err
		}
		onlooker := newOnlooker(run, config.Observe != sim.Logs)
		result, err := sim.Run(ctx, config, onlooker)
		if err = errors.Join(err, run.Finish(result.Verdict())); err != nil {
			return Outcome{}, err
		}
		outcome := outcomeOf(s, players.Player("replay"), run.Document())
		outcome.Landings = onlooker.landings()
		return outcome, nil
	}
}

// stopsAtFinding reports whether a built-in target may stop at its own first
// finding. An outage is the engine's to find, and may come later.
func stopsAtFinding(s Schedule) bool { return !strings.HasPrefix(s.Signature, "unavailable") }

// outcomeOf looks for a schedule's finding in the run that played it.
func outcomeOf(s Schedule, player *replay.Player, run nemesis.Document) Outcome {
	for _, found := range run.Findings {
		if s.IsFor(found) {
			return Outcome{
				Failed: true, Time: found.Time, Reached: player.Reached(found.Time), Played: player.Played(),
				Undated: found.Time >= run.Duration, Node: found.Node,
			}
		}
	}
	return Outcome{}
}
