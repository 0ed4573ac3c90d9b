package release1

import (
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/gobbed"
	"qnemesis/timeline"
)

// In this package the fields' names are the old format, and their tags the new.

type campaign struct {
	Strategy                string
	Strikes, Episodes       int
	Started                 uint64
	Kinds                   blob
	NodeKinds, MessageKinds kindSet
	Calm                    []timeline.Signature
	Calibrated              bool
	Pace                    struct{ Recovery time.Duration }
	Rate                    struct {
		Faults  float64 `cbor:"faults"`
		Owed    float64 `cbor:"owed"`
		Minutes float64 `cbor:"minutes"`
	}
	Adaptive    adaptive
	Rarity      rarity
	Tried       map[strikeKey]int
	LateSources map[string]bool
	Paper       struct {
		Table   blob             `cbor:"table,omitempty"`
		Columns map[string]int32 `cbor:"columns"`
	}
}

type adaptive struct {
	Learner  blob                `cbor:"learner,omitempty"`
	Actions  map[actionKey]int32 `cbor:"actions"`
	Features map[feature]int32   `cbor:"features"`
	Contexts map[string]int32    `cbor:"contexts"`
	Marks    map[mark]int32      `cbor:"marks"`
}

type actionKey struct {
	Name    string `cbor:"name"`
	Aim     uint8  `cbor:"aim"`
	IsGroup bool   `cbor:"group"`
}

type feature struct {
	Fact string `cbor:"fact"`
	Kind uint16 `cbor:"kind"`
}

type mark struct {
	Context int32  `cbor:"context"`
	Before  uint16 `cbor:"before"`
	After   uint16 `cbor:"after"`
}

type rarity struct {
	Steps    int        `cbor:"steps"`
	Exposure [6]float64 `cbor:"exposure"`
	Kinds    []struct {
		Steps     int        `cbor:"steps"`
		Counts    [6]float64 `cbor:"counts"`
		Total     float64    `cbor:"total"`
		Relevance float64    `cbor:"relevance"`
		Sightings float64    `cbor:"sightings"`
		Crowding  float64    `cbor:"crowding"`
	} `cbor:"kinds"`
}

type strikeKey struct {
	Kind    uint16 `cbor:"kind"`
	Fault   string `cbor:"fault"`
	Context string `cbor:"context"`
}

type kind struct {
	Name    string `cbor:"name"`
	OfNode  bool   `cbor:"of-node"`
	Message bool   `cbor:"message"`
}

func (c *campaign) kinds() (kinds []kind, err error) {
	var names []string
	if len(c.Kinds) > 0 {
		err = gobbed.Unmarshal(c.Kinds, &names)
	}
	for i, name := range names {
		kinds = append(kinds, kind{name, c.NodeKinds.has(i), c.MessageKinds.has(i)})
	}
	return kinds, err
}

func (c *campaign) parts(states checkpoint.Part, kinds []kind) []checkpoint.Part {
	return []checkpoint.Part{
		part("campaign", struct {
			Strategy string `cbor:"strategy"`
			Started  uint64 `cbor:"started"`
		}{c.Strategy, c.Started}),
		states,
		part("calibration", struct {
			Calm []timeline.Signature `cbor:"calm"`
			Done bool                 `cbor:"done"`
		}{c.Calm, c.Calibrated}),
		part("kinds", kinds),
	}
}

func (c *campaign) strategyParts(paperStates checkpoint.Part) []checkpoint.Part {
	switch c.Strategy {
	case "adaptive":
		return []checkpoint.Part{
			part("learned", c.Adaptive),
			part("rarity", c.Rarity),
			part("strikes", struct {
				Total       int               `cbor:"total"`
				Tried       map[strikeKey]int `cbor:"tried,omitempty"`
				LateSources map[string]bool   `cbor:"late-sources,omitempty"`
			}{c.Strikes, c.Tried, c.LateSources}),
			part("pace", struct {
				Recovery time.Duration `cbor:"recovery"`
				Episodes int           `cbor:"episodes"`
			}{c.Pace.Recovery, c.Episodes}),
		}
	case "paper":
		return []checkpoint.Part{paperStates, part("learned", c.Paper)}
	case "random", "jepsen-matched":
		return []checkpoint.Part{part("rate", c.Rate)}
	}
	return nil
}
