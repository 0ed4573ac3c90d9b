package signal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

// newRecorder returns that of a run which has the campaign to itself.
func newRecorder(atlas *Atlas) (r *Recorder) {
	r = atlas.NewRecorder("run", []string{"n1", "n2"}, func(kind timeline.Kind) { r.Forget(kind) })
	return r
}

// window gives a recorder one window with some kinds of event on n1, and returns it.
func window(r *Recorder, kinds ...string) protocol.Window {
	end := r.OpenWindowEnd()
	batch := protocol.Events{Through: end}
	for _, kind := range kinds {
		batch.Events = append(batch.Events, protocol.Event{Time: end - time.Second, Kind: kind})
	}
	must.Get(r.AddEvents(0, protocol.Unnumbered, &batch, end))
	return r.Advance(end, func([]timeline.Event) {})[0]
}

func TestWindowsAreStatesOfTheCampaignAndCalmOnlyWhenLeftAlone(t *testing.T) {
	atlas := NewAtlas()
	r := newRecorder(atlas)
	windows := []protocol.Window{window(r, "a", "b"), window(r, "a", "b")}
	r.Disturb(r.OpenWindowEnd() - time.Second)
	windows = append(windows, window(r, "c", "d"), window(newRecorder(atlas), "c", "d"))
	var got []string
	for _, w := range windows {
		got = append(got, fmt.Sprint(w.State, w.New, w.Calm))
	}
	if want := []string{"0 true false", "0 false true", "1 true false", "1 false false"}; !slices.Equal(got, want) {
		t.Errorf("the states, novelty and calm are %q, want %q", got, want)
	}
}

func TestEveryKindFromANodeIsStruckOrUnstruck(t *testing.T) {
	atlas := NewAtlas()
	window(newRecorder(atlas), "of another run")
	r := newRecorder(atlas)
	window(r, "early")
	r.AddNemesisOp("kill", []int{0}, r.OpenWindowEnd()-time.Second+time.Millisecond, true)
	r.Flush()
	window(r, "hit")
	window(r, "late")
	if got := fmt.Sprint(r.struckPairs(), r.Unstruck()); got != "[{hit kill 1}] [early late]" {
		t.Errorf("got %s", got)
	}
}

func TestARunCarriesOnPastTheLimitOfStates(t *testing.T) {
	header := must.Get(binary.Append(nil, binary.LittleEndian, timeline.DefaultEpsilon))
	header = binary.LittleEndian.AppendUint32(header, MaxStates-3)
	atlas := NewAtlas()
	// These states are like nothing real.
	must.Do(atlas.States.Part().Load(io.MultiReader(bytes.NewReader(header), rand.NewChaCha8([32]byte{}))))
	r := newRecorder(atlas)
	for i := range 10 {
		window(r, fmt.Sprint("a", i), fmt.Sprint("b", i))
	}
	var doc protocol.Document
	if warnings := r.Describe(&doc); doc.NewStates != 3 || atlas.States.Len() != MaxStates || !strings.Contains(fmt.Sprint(warnings), "131072 states") {
		t.Errorf("%d new states of %d, and the warnings %q", doc.NewStates, atlas.States.Len(), warnings)
	}
}
