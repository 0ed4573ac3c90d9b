package shrink

import (
	"context"
	"errors"
	"strings"
	"time"

	"qnemesis/internal/schedule"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

// OnSim replays on the simulated cluster, with no server. Each replay sets the
// configuration's strategy, seed and duration.
func OnSim(config sim.Config, recoveryLimit time.Duration) Replay {
	return func(ctx context.Context, s schedule.Schedule) (Outcome, error) {
		config := config
		config.Strategy, config.Seed, config.Duration, config.StopAtFinding = nemesis.Adaptive, s.Seed, s.Until, StopsAtFinding(s)
		setup := config.Setup()
		player, err := schedule.NewPlayer(s, setup)
		if err != nil {
			return Outcome{}, err
		}
		setup.Strategy, setup.RecoveryLimit = nemesis.Jepsen, recoveryLimit
		campaign, err := nemesis.NewCampaign(setup.Strategy)
		if err != nil {
			return Outcome{}, err
		}
		judge, err := campaign.Start("replay", setup)
		if err != nil {
			return Outcome{}, err
		}
		// The engine needs the history only to see an outage.
		chooser := schedule.Watched{Player: player}
		if !config.StopAtFinding {
			chooser.Watcher = judge
		}
		onlooker := newOnlooker(chooser, config.Observe != sim.Logs)
		result, err := sim.Run(ctx, config, onlooker)
		if err = errors.Join(err, judge.Finish(result.Verdict())); err != nil {
			return Outcome{}, err
		}
		outcome := OutcomeOf(s, player, judge.Document())
		outcome.Landings = onlooker.landings()
		return outcome, nil
	}
}

// StopsAtFinding reports whether a built-in target may stop at its own first
// finding. An outage is the engine's to find, and may come later.
func StopsAtFinding(s schedule.Schedule) bool { return !strings.HasPrefix(s.Signature, "unavailable") }

// OutcomeOf looks for a schedule's finding in the run that played it. With no signature, any will do.
func OutcomeOf(s schedule.Schedule, player *schedule.Player, run nemesis.Document) Outcome {
	for _, finding := range run.Findings {
		if finding.Signature == s.Signature || s.Signature == "" {
			return Outcome{Failed: true, Time: finding.Time, Reached: player.Reached(finding.Time), Played: player.Played()}
		}
	}
	return Outcome{}
}
