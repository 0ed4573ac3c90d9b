package nemesis_test

import (
	"bytes"

	"qnemesis/internal/engine"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/strategy/replay"
	"qnemesis/nemesis"
)

// subject is the run that a transcript is of.
type subject struct {
	campaign *nemesis.Campaign
	run      *nemesis.Run
}

func startSubject(setup nemesis.Setup) *subject {
	campaign, err := nemesis.NewCampaign(setup.Strategy)
	if setup.Strategy == protocol.Replay {
		schedule := must.Get(schedule.Load("testdata/transcripts/replay.edn"))
		campaign, err = (*nemesis.Campaign)(engine.NewCampaign(setup.Strategy, replay.New(schedule.Script))), nil
	}
	return &subject{campaign, must.Get(must.Get(campaign, err).Start("run", setup))}
}

func (s *subject) restart() {
	var saved bytes.Buffer
	must.Do(s.campaign.Save(&saved))
	s.campaign = must.Get(nemesis.LoadCampaign(&saved))
	s.run = s.campaign.Run("run")
}
