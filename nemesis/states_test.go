package nemesis

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/must"
	"qnemesis/timeline"
)

// indexOf returns an index of so many states that are like nothing real.
func indexOf(states uint32) *timeline.Index {
	header := must.Get(binary.Append(nil, binary.LittleEndian, timeline.DefaultEpsilon))
	header = binary.LittleEndian.AppendUint32(header, states)
	return must.Get(timeline.LoadIndex(io.MultiReader(bytes.NewReader(header), rand.NewChaCha8([32]byte{}))))
}

func TestARunCarriesOnPastTheLimitOfStates(t *testing.T) {
	x, kind := startTest(t, Adaptive, combinedSetup(1)), 0
	x.campaign.states = indexOf(maxStates - 3)
	x.events = func(Op) []string {
		kind++
		return []string{fmt.Sprint("a", kind), fmt.Sprint("b", kind)}
	}
	x.runFor(time.Minute)
	doc := x.run.Document()
	if doc.NewStates != 3 || x.campaign.states.Len() != maxStates || !strings.Contains(fmt.Sprint(doc.Warnings), "131072 states") {
		t.Errorf("%d new states of %d, and the warnings %q", doc.NewStates, x.campaign.states.Len(), doc.Warnings)
	}
}

func TestACheckpointThatIsCutShortIsRefused(t *testing.T) {
	x := startTest(t, Paper, combinedSetup(1))
	x.runFor(time.Minute)
	var saved bytes.Buffer
	x.must(x.campaign.Save(&saved))
	for size := 0; size < saved.Len(); size += 1 + size/10 {
		if _, err := LoadCampaign(bytes.NewReader(saved.Bytes()[:size])); err == nil {
			t.Errorf("%d of its %d bytes were taken for a checkpoint", size, saved.Len())
		}
	}
}
