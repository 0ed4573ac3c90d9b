package server

import (
	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/engine"
	"qnemesis/internal/protocol"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// Player lets a Go program choose one run's faults in the engine's place. The engine
// still records the run and its findings. A Player doesn't outlive the Server.
type Player interface {
	AddOps(batch int64, ops []edn.Op) error
	Next(nemesis.Request) (nemesis.Decision, error)
	Fire(nemesis.Firing) (nemesis.Strike, error)
	Triggers() []nemesis.Trigger
}

// playback is a run's Player, if it has one.
type playback struct {
	player Player
	// nextBatch keeps a batch that was sent again from the player.
	nextBatch int64
}

// apply gives an input to the engine, and lets the run's player overrule the reply.
func (r *openRun) apply(in *input) (state *engine.Run, reply any, err error) {
	loaded, play := r.campaign.engine, r.campaign.server.config.Play
	if play != nil && in.Kind == store.Start {
		if r.player, err = play(in.setup); err != nil {
			return nil, nil, err
		}
	}
	if r.player != nil && in.Kind == store.Fired {
		// The engine gets a firing that no op will carry, so that its freeze is on record.
		if strike, err := r.player.Fire(in.firing); err != nil || strike.Decision != 0 {
			return loaded.Run(r.id), strike, err
		}
	}
	if state, reply, err = in.apply(loaded, r.id); err != nil || r.player == nil {
		return state, reply, err
	}
	switch {
	case in.Kind == store.Start:
		reply = api.Started{Run: r.id, Strategy: protocol.Replay}
	case in.Kind == store.Next:
		reply, err = r.player.Next(in.request)
	case in.Kind == store.Ops && (in.Batch == nemesis.Unnumbered || in.Batch >= r.nextBatch):
		r.nextBatch, err = max(r.nextBatch, in.Batch+1), r.player.AddOps(in.Batch, in.ops)
	}
	return state, reply, err
}

func (p playback) triggers(state *engine.Run) []nemesis.Trigger {
	if p.player != nil {
		return p.player.Triggers()
	}
	return state.Triggers()
}
