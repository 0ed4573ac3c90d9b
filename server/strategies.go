package server

import (
	"fmt"

	"qnemesis/internal/protocol"
	"qnemesis/internal/store"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/registry"
	"qnemesis/nemesis"
)

func (s *Server) strategy(name nemesis.Strategy) (strategy.Strategy, error) {
	if name == protocol.Replay && s.config.Replay != nil {
		return s.config.Replay, nil
	}
	return registry.ForStored(name)
}

// assignStrategy returns the start of a run as it is to be journalled, or says why this server won't have it.
func (s *Server) assignStrategy(start *input) (*input, error) {
	setup := start.setup
	switch {
	case s.config.Play == nil && s.config.Replay == nil:
		_, err := registry.New(setup.Strategy)
		return start, err
	case setup.Strategy != nemesis.Jepsen:
		return nil, fmt.Errorf("this server replays a schedule, and needs the strategy %s, not %s", nemesis.Jepsen, setup.Strategy)
	case s.config.Replay != nil:
		setup.Strategy = protocol.Replay
		return encode(store.Start, setup)
	}
	return start, nil
}
