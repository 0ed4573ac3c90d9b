// Package release1 reads the first release's checkpoints. It is frozen: it turns
// one into the first version of each part, and knows nothing of the engine.
//
// Such a checkpoint is a line, two indexes of states, and a gob. It has no checksum.
package release1

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"fmt"
	"io"
	"slices"

	"qnemesis/internal/checkpoint"
	"qnemesis/timeline"
)

const format = "qnemesis campaign 1\n"

// Migrate returns a checkpoint in the present format. One that isn't the first release's is returned as it is.
func Migrate(r *bufio.Reader) (io.Reader, error) {
	if line, _ := r.Peek(len(format)); string(line) != format {
		return r, nil
	}
	parts, err := read(r)
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	var migrated bytes.Buffer
	return &migrated, checkpoint.Write(&migrated, parts)
}

func read(r *bufio.Reader) ([]checkpoint.Part, error) {
	if _, err := r.Discard(len(format)); err != nil {
		return nil, err
	}
	states, err := readStates(r)
	if err != nil {
		return nil, err
	}
	paperStates, err := readStates(r)
	if err != nil {
		return nil, err
	}
	var saved struct {
		Campaign campaign
		Runs     []*run
	}
	if err := gob.NewDecoder(r).Decode(&saved); err != nil {
		return nil, err
	}
	c := &saved.Campaign
	kinds, err := c.kinds()
	if err != nil {
		return nil, err
	}
	parts := slices.Concat(c.parts(states, kinds), checkpoint.Under("strategy", c.strategyParts(paperStates)))
	for _, run := range saved.Runs {
		parts = slices.Concat(parts, run.parts(kinds), checkpoint.Under("run/strategy", run.plannerParts(c.Strategy)))
	}
	return parts, nil
}

func readStates(r io.Reader) (checkpoint.Part, error) {
	index, err := timeline.LoadIndex(r)
	return checkpoint.Part{Label: checkpoint.Label{Name: "states", Version: 1}, Save: index.Save}, err
}

func part[State any](name string, state State) checkpoint.Part {
	return checkpoint.Value(name, 1, &state)
}

// blob is what a type of timeline, learner or math/rand saved of itself, and still reads.
type blob []byte

func (b *blob) UnmarshalBinary(data []byte) error {
	*b = slices.Clone(data)
	return nil
}

type kindSet [16]uint64

func (s *kindSet) has(kind int) bool { return kind < 64*len(s) && s[kind/64]&(1<<(kind%64)) != 0 }
