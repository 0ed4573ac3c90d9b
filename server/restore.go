package server

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"qnemesis/edn"
	"qnemesis/internal/engine"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

var errAnswersDiffer = errors.New("this version would have answered the journal otherwise")

// restore builds an engine from the last checkpoint, and has replay give it the journal.
func (c *campaign) restore(replay func(*engine.Campaign) error) (*engine.Campaign, error) {
	fresh, err := c.server.strategy(c.key.Strategy)
	if err != nil {
		return nil, err
	}
	loaded := engine.NewCampaign(c.key.Strategy, fresh)
	err = c.server.store.LoadCheckpoint(c.key, func(saved io.Reader) (err error) {
		loaded, err = engine.ReadCampaign(saved, c.server.strategy)
		return err
	})
	if err != nil {
		return nil, err
	}
	return loaded, replay(loaded)
}

// replayExactly leaves the engine as it was before it stopped, if it gives every reply as it did then.
func (c *campaign) replayExactly(loaded *engine.Campaign) error {
	if loaded.NeedsRecall() {
		return errAnswersDiffer
	}
	return c.replay(loaded, func(state *engine.Run, in *input, answered uint32) error {
		if in.Answer != answered {
			return errAnswersDiffer
		}
		// These records were stored along with the input.
		state.Drain()
		return nil
	})
}

// replayAsHistory keeps all that the tests sent, though the decisions in it are no longer ours.
func (c *campaign) replayAsHistory(loaded *engine.Campaign) error {
	stored := map[string][]nemesis.Step{}
	for _, run := range c.runs() {
		var err error
		if stored[run.id], err = c.server.store.Steps(run.id, 0); err != nil {
			return err
		}
	}
	loaded.Recall(stored)
	defer loaded.Resume()
	return c.replay(loaded, func(*engine.Run, *input, uint32) error { return nil })
}

func (c *campaign) replay(loaded *engine.Campaign, applied func(state *engine.Run, in *input, answered uint32) error) error {
	c.journalled = 0
	return c.server.store.Replay(c.key, func(id string, raw store.Input) error {
		c.noteJournalled(raw)
		in, err := decodeStored(raw)
		if err != nil {
			return err
		}
		state, _, err := in.apply(loaded, id)
		if err != nil {
			return fmt.Errorf("replaying %s of run %s: %w", raw.Kind, id, err)
		}
		return applied(state, in, raw.Answer)
	})
}

// decodeStored also reads what only the first release accepted: a field given twice, of which the last counted.
func decodeStored(raw store.Input) (*input, error) {
	in, refusal := decode(raw)
	var document edn.Value
	if refusal == nil || raw.Format.Unmarshal(raw.Body, &document) != nil {
		return in, refusal
	}
	var err error
	if raw.Body, err = raw.Format.Marshal(withLastOfEachKey(document)); err != nil {
		return nil, err
	}
	return decode(raw)
}

func withLastOfEachKey(v edn.Value) edn.Value {
	var kept []edn.Value
	for i, item := range v.Items {
		if kept = append(kept, withLastOfEachKey(item)); v.Kind != edn.KindMap || i%2 == 0 {
			continue
		}
		name := v.Items[i-1].Name()
		for earlier := 0; earlier < len(kept)-2 && name != ""; earlier += 2 {
			if strings.EqualFold(kept[earlier].Name(), name) {
				kept = slices.Delete(kept, earlier, earlier+2)
			}
		}
	}
	v.Items = kept
	return v
}
