package engine

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/checkpoint/release1"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// A checkpoint has the campaign's own parts, its strategy's, and then each open run's, headed by a part named "run".
const (
	strategyPrefix = "strategy"
	runPrefix      = "run"
	plannerPrefix  = "run/strategy"
)

var runLabel = checkpoint.Label{Name: runPrefix, Version: 1}

type unreadPart struct {
	checkpoint.Label
	data []byte
}

func (c *Campaign) header() checkpoint.Part { return checkpoint.Value("campaign", 1, &c.s) }

func (c *Campaign) parts() []checkpoint.Part {
	return slices.Concat(c.atlas.Parts(), checkpoint.Under(strategyPrefix, c.strategy.Parts()))
}

func (r *Run) ownParts() []checkpoint.Part {
	return checkpoint.Under(runPrefix, []checkpoint.Part{
		checkpoint.Value("steps", 1, &r.steps), r.faults.Part(), r.signals.Part(), r.judge.Part(),
	})
}

func (r *Run) plannerParts() []checkpoint.Part {
	return checkpoint.Under(plannerPrefix, r.planner.Parts())
}

// Save writes what has been learned, and the open runs.
func (c *Campaign) Save(w io.Writer) error {
	parts := append([]checkpoint.Part{c.header()}, c.parts()...)
	for _, part := range c.unread {
		parts = append(parts, checkpoint.Verbatim(part.Label, part.data))
	}
	for _, id := range slices.Sorted(maps.Keys(c.runs)) {
		run := c.runs[id]
		parts = append(parts, checkpoint.Value(runLabel.Name, runLabel.Version, &run.s))
		parts = slices.Concat(parts, run.ownParts(), run.plannerParts())
	}
	return checkpoint.Write(w, parts)
}

// Strategies returns a strategy by its name, with nothing learned.
type Strategies func(protocol.Strategy) (strategy.Strategy, error)

// LoadCampaign reads what Save wrote, in this or any earlier version. The runs carry on as they would have.
func LoadCampaign(source io.Reader, strategies Strategies) (*Campaign, error) {
	c, err := ReadCampaign(source, strategies)
	if err != nil {
		return nil, err
	}
	for _, run := range c.orphans {
		run.disown()
	}
	c.orphans = nil
	return c, nil
}

// NeedsRecall reports whether a run was saved in the middle of a step that this version's strategy can't finish.
func (c *Campaign) NeedsRecall() bool { return len(c.orphans) > 0 }

// ReadCampaign is LoadCampaign for a caller that has later steps on record, and so must call Recall if it is needed.
func ReadCampaign(source io.Reader, strategies Strategies) (*Campaign, error) {
	l := &loader{strategies: strategies, campaign: NewCampaign("", nil)}
	current, err := release1.Migrate(bufio.NewReader(source))
	if err == nil {
		err = checkpoint.Read(current, l.load)
	}
	if err == nil && l.campaign.strategy == nil {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("reading a campaign's checkpoint: %w", err)
	}
	for _, run := range l.campaign.orphans {
		run.warn("the run's strategy has changed since it began, so it lost its place in the episode")
	}
	return l.campaign, nil
}

type loader struct {
	strategies Strategies
	campaign   *Campaign
	// run is the one that is being read, and expected are the parts that may come next.
	run      *Run
	expected []checkpoint.Part
}

func (l *loader) load(label checkpoint.Label, data io.Reader) (err error) {
	c := l.campaign
	if i := slices.IndexFunc(l.expected, func(part checkpoint.Part) bool { return part.Label == label }); i >= 0 {
		return l.expected[i].Load(data)
	}
	switch header := c.header(); {
	case c.strategy == nil && label == header.Label:
		if err = header.Load(data); err == nil {
			c.strategy, err = l.strategies(c.s.Strategy)
		}
		if err == nil {
			l.expected = c.parts()
		}
	case c.strategy != nil && label == runLabel:
		var state runState
		if err = checkpoint.Value(label.Name, label.Version, &state).Load(data); err == nil {
			l.run, err = c.open(state)
		}
		if err == nil {
			l.expected = slices.Concat(l.run.ownParts(), l.run.plannerParts())
		}
	case strings.HasPrefix(label.Name, strategyPrefix+"/"):
		part := unreadPart{Label: label}
		part.data, err = io.ReadAll(data)
		c.unread = append(c.unread, part)
	case l.run != nil && strings.HasPrefix(label.Name, plannerPrefix+"/"):
		c.orphans = append(c.orphans, l.run)
	default:
		err = errors.New("it is from a later version of qnemesis")
	}
	return err
}

func (c *Campaign) warnings() []string {
	if len(c.unread) == 0 {
		return nil
	}
	var labels []string
	for _, part := range c.unread {
		labels = append(labels, part.String())
	}
	return []string{fmt.Sprintf("this version's %s can't use what an earlier one learned, and learns it afresh. The old parts stay in the store: %s",
		c.s.Strategy, strings.Join(labels, "; "))}
}
