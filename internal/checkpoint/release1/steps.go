package release1

import (
	"time"

	"qnemesis/edn"
	"qnemesis/internal/checkpoint"
	"qnemesis/internal/protocol"
)

type step struct {
	Phase  uint8         `cbor:"phase"`
	Op     *proposal     `cbor:"op"`
	Record protocol.Step `cbor:"record"`

	Timing   window  `cbor:"-"`
	Learns   bool    `cbor:"-"`
	Features []int32 `cbor:"-"`
	Action   action  `cbor:"-"`
	Row      int     `cbor:"-"`
}

type proposal struct {
	Decision int64         `cbor:"decision"`
	F        edn.Value     `cbor:"f"`
	Value    edn.Value     `cbor:"value"`
	HasValue bool          `cbor:"has-value"`
	Offer    int           `cbor:"offer"`
	At       time.Duration `cbor:"at"`
}

type window struct {
	Length  time.Duration `cbor:"length"`
	Stay    time.Duration `cbor:"stay"`
	Opened  time.Duration `cbor:"opened"`
	Working time.Duration `cbor:"working"`
}

type action struct {
	Group, ID int32
	Prior     float32
}

type episode struct {
	Number    int           `cbor:"number"`
	Stage     uint8         `cbor:"stage"`
	Steps     int           `cbor:"steps"`
	Since     time.Duration `cbor:"since"`
	Recovered time.Duration `cbor:"recovered"`
	Slow      bool          `cbor:"-"`
}

type opStart struct {
	Number int           `cbor:"1,keyasint"`
	Start  time.Duration `cbor:"2,keyasint"`
}

type triggers struct {
	Armed  []armed
	LastID int64
	Fired  bool
	Firing protocol.Firing
	Choice choice
	Strike proposal
}

type armed struct {
	Trigger protocol.Trigger `cbor:"trigger"`
	Kind    uint16           `cbor:"kind"`
	Choice  choice           `cbor:"choice"`
	Context string           `cbor:"context"`
	AtPeer  bool             `cbor:"at-peer"`
}

type choice struct {
	Move     uint8   `cbor:"move"`
	Index    int     `cbor:"index"`
	Spec     int     `cbor:"spec"`
	Group    string  `cbor:"group"`
	Name     string  `cbor:"name"`
	Targeted bool    `cbor:"targeted"`
	Reach    int     `cbor:"reach"`
	Allowed  bool    `cbor:"allowed"`
	Share    float64 `cbor:"share"`
}

func (r *run) stepsPart() checkpoint.Part {
	type pending struct {
		Op     proposal        `cbor:"op"`
		Firing protocol.Firing `cbor:"firing"`
	}
	steps := struct {
		Current      step               `cbor:"current"`
		Episode      int                `cbor:"episode"`
		Armed        []protocol.Trigger `cbor:"armed"`
		Pending      *pending           `cbor:"pending"`
		LastDecision int64              `cbor:"last-decision"`
		LastTrigger  int64              `cbor:"last-trigger"`
		Count        int                `cbor:"count"`
		Strikes      int64              `cbor:"strikes"`
		Ops          []opStart          `cbor:"ops"`
		Closed       []protocol.Step    `cbor:"closed"`
	}{r.Step, r.Episode.Number, nil, nil, r.Decisions, r.Triggers.LastID, r.Steps, r.Strikes, r.Recent.Ops, r.Records.Steps}
	if op := r.Step.Op; op != nil && op.Decision == 0 {
		steps.Current.Op = nil
	}
	for _, a := range r.Triggers.Armed {
		steps.Armed = append(steps.Armed, a.Trigger)
	}
	if r.Triggers.Fired {
		steps.Pending = &pending{r.Triggers.Strike, r.Triggers.Firing}
	}
	return part("steps", steps)
}

func (r *run) plannerParts(strategy string) []checkpoint.Part {
	switch strategy {
	case "adaptive":
		return []checkpoint.Part{r.stepperPart(), r.adaptivePart()}
	case "paper":
		return []checkpoint.Part{r.stepperPart(), r.paperPart()}
	case "random":
		return []checkpoint.Part{r.stepperPart()}
	}
	return nil
}

func (r *run) stepperPart() checkpoint.Part {
	undoFailures := make([]int, len(r.Condition))
	for i, fault := range r.Condition {
		undoFailures[i] = fault.UndoFailures
	}
	r.Step.Timing.Opened = r.Step.Record.Completed
	return part("steps", struct {
		Chance       blob    `cbor:"chance"`
		Window       window  `cbor:"window"`
		Episode      episode `cbor:"episode"`
		UndoFailures []int   `cbor:"undo-failures"`
		Stepping     bool    `cbor:"stepping"`
	}{r.Chance, r.Step.Timing, r.Episode, undoFailures, r.Step.Phase != 0 || r.Steps > 0})
}

func (r *run) paperPart() checkpoint.Part {
	type cell struct {
		Row    int   `cbor:"row"`
		Column int32 `cbor:"column"`
	}
	var chosen *cell
	if r.Step.Learns {
		chosen = &cell{r.Step.Row, r.Step.Action.ID}
	}
	return part("step", struct {
		Summary blob  `cbor:"summary,omitempty"`
		Chosen  *cell `cbor:"chosen"`
	}{r.StepSummary, chosen})
}

func (r *run) adaptivePart() checkpoint.Part {
	type seen struct {
		Summary blob            `cbor:"summary,omitempty"`
		Kinds   []int32         `cbor:"kinds"`
		Work    []int           `cbor:"work"`
		Clients protocol.ByType `cbor:"clients"`
	}
	type lesson struct {
		Features []int32 `cbor:"features"`
		Action   action  `cbor:"action"`
	}
	type appetite struct {
		Completed float64 `cbor:"completed"`
		OK        float64 `cbor:"ok"`
	}
	var learning *lesson
	if r.Step.Learns {
		learning = &lesson{r.Step.Features, r.Step.Action}
	}
	return part("step", struct {
		Seen          seen            `cbor:"seen"`
		Lesson        *lesson         `cbor:"lesson"`
		Slow          bool            `cbor:"slow"`
		Clients       appetite        `cbor:"clients"`
		Activity      []float64       `cbor:"activity"`
		Trails        [][]uint16      `cbor:"trails"`
		LastVictims   []int           `cbor:"last-victims"`
		HealingOffers int             `cbor:"healing-offers"`
		SlowOffers    map[string]bool `cbor:"slow-offers,omitempty"`
		Armed         []armed         `cbor:"armed"`
		Fired         choice          `cbor:"fired"`
		Strikes       int64           `cbor:"strikes"`
	}{
		seen{r.StepSummary, r.InStep.Kinds, r.InStep.Work, r.Clients.InStep}, learning, r.Episode.Slow,
		appetite{r.Clients.Lately, r.Clients.LatelyOK}, r.Activity, r.Trails, r.LastVictims, r.HealingOffers, r.SlowOffers,
		r.Triggers.Armed, r.Triggers.Choice, r.Strikes,
	})
}
