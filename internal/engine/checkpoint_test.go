package engine_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/engine"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/adaptive"
	"qnemesis/internal/strategy/registry"
)

func saved(x *enginetest.Test) []byte {
	var out bytes.Buffer
	x.Must(x.Campaign.Save(&out))
	return out.Bytes()
}

func TestAFlippedByteIsAlwaysNoticedAndNamesTheCheckpoint(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	x.RunFor(20 * time.Second)
	whole := saved(x)
	for at := 0; at < len(whole); at += 1 + min(at/50, 40) {
		// The 3 turns the format's number into the first release's.
		for _, bits := range []byte{3, 0x80} {
			damaged := slices.Clone(whole)
			damaged[at] ^= bits
			if _, err := engine.LoadCampaign(bytes.NewReader(damaged), registry.ForStored); err == nil || !strings.Contains(err.Error(), "checkpoint") {
				t.Fatalf("byte %d of %d: got %v", at, len(whole), err)
			}
		}
	}
}

// successor is a strategy after a change that leaves it unable to read anything that it saved before.
type successor struct{ strategy.Strategy }

type successorPlanner struct{ strategy.Planner }

func nextVersion(parts []checkpoint.Part) []checkpoint.Part {
	for i := range parts {
		parts[i].Version++
	}
	return parts
}

func (s successor) Parts() []checkpoint.Part        { return nextVersion(s.Strategy.Parts()) }
func (p successorPlanner) Parts() []checkpoint.Part { return nextVersion(p.Planner.Parts()) }

func (s successor) Join(v strategy.View) (strategy.Planner, error) {
	planner, err := s.Strategy.Join(v)
	return successorPlanner{planner}, err
}

func part(t *testing.T, saved []byte, want checkpoint.Label) (data []byte) {
	must.Do(checkpoint.Read(bytes.NewReader(saved), func(label checkpoint.Label, r io.Reader) (err error) {
		if label == want {
			data, err = io.ReadAll(r)
		}
		return err
	}))
	if len(data) == 0 {
		t.Fatalf("there is no part %v", want)
	}
	return data
}

func TestARunCarriesOnUnderAChangedStrategyAndTheOldWeightsStay(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	x.RunFor(time.Minute)
	old, before := saved(x), x.Run.Document()
	x.Campaign = must.Get(engine.LoadCampaign(bytes.NewReader(old), func(protocol.Strategy) (strategy.Strategy, error) {
		return successor{adaptive.New()}, nil
	}))
	x.Run = x.Campaign.Run("r")
	x.RunFor(3 * time.Minute)

	after := x.Run.Document()
	if after.Faults < before.Faults+10 || after.NemesisOps != 2*int64(len(x.Ops)) || !strings.Contains(fmt.Sprint(after.Warnings), `"strategy/learned", version 2`) {
		t.Errorf("after %d ops, the run has gone from %+v to %+v", len(x.Ops), before, after)
	}
	for i, op := range x.Ops[1:] {
		if op.Decision <= x.Ops[i].Decision {
			t.Fatalf("decision %d came after %d", op.Decision, x.Ops[i].Decision)
		}
	}
	weights := checkpoint.Label{Name: "strategy/learned", Version: 2}
	if !bytes.Equal(part(t, saved(x), weights), part(t, old, weights)) {
		t.Error("the old weights have changed")
	}
}
