package nemesis_test

import (
	"bytes"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/schedule"
	"qnemesis/nemesis"
)

// subject is the run that a transcript is of.
type subject struct {
	campaign *nemesis.Campaign
	player   *schedule.Player
	run      interface {
		AddOps(int64, []edn.Op) error
		AddEvents(int64, nemesis.Events) error
		Next(nemesis.Request) (nemesis.Decision, error)
		Fire(nemesis.Firing) (nemesis.Strike, error)
		Drain() nemesis.Records
	}
}

type played struct {
	schedule.Watched
	watcher *nemesis.Run
}

func (p played) Drain() nemesis.Records { return p.watcher.Drain() }

func startSubject(setup nemesis.Setup) *subject {
	s := &subject{}
	if setup.Strategy == "replay" {
		s.player, setup.Strategy = must.Get(schedule.NewPlayer(must.Get(schedule.Load("testdata/transcripts/replay.edn")), setup)), nemesis.Jepsen
	}
	s.campaign = must.Get(nemesis.NewCampaign(setup.Strategy))
	s.take(must.Get(s.campaign.Start("run", setup)))
	return s
}

func (s *subject) take(run *nemesis.Run) {
	if s.run = run; s.player != nil {
		s.run = played{schedule.Watched{Player: s.player, Watcher: run}, run}
	}
}

func (s *subject) restart() {
	var saved bytes.Buffer
	must.Do(s.campaign.Save(&saved))
	s.campaign = must.Get(nemesis.LoadCampaign(&saved))
	s.take(s.campaign.Run("run"))
}
