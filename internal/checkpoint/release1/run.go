package release1

import (
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/checkpoint"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

type run struct {
	ID                                string
	Setup                             protocol.Setup
	Chance                            blob
	Now, Began, LastOp, LastNemesisOp time.Duration
	OpBatches                         timeline.Batches
	Clients                           clients
	Condition                         []standing
	Busy                              nemesisOp
	Healing                           []string
	OfferedFault                      bool
	LastVictims                       []int
	HealingOffers                     int
	SlowOffers                        map[string]bool

	Observers   []observer
	Timeline    blob
	Coverage    coverage
	Recent      recent
	StepSummary blob
	InStep      struct {
		Kinds []int32
		Work  []int
	}
	Activity []float64
	Trails   [][]uint16

	Step      step
	Episode   episode
	Decisions int64
	Triggers  triggers
	Feedback  feedback

	Crashes  crashLog
	Findings []protocol.Finding
	Warnings []string
	Records  protocol.Records

	ByType                                         protocol.ByType
	NemesisOps, Faults, FailedOps, Strikes, Events int64
	Steps                                          int
}

func (r *run) parts(kinds []kind) []checkpoint.Part {
	own := part("run", struct {
		ID        string            `cbor:"id"`
		Setup     protocol.Setup    `cbor:"setup"`
		Now       time.Duration     `cbor:"now"`
		Began     time.Duration     `cbor:"began"`
		LastOp    time.Duration     `cbor:"last-op"`
		OpBatches timeline.Batches  `cbor:"op-batches"`
		ByType    protocol.ByType   `cbor:"by-type"`
		Traced    int               `cbor:"traced"`
		Warnings  []string          `cbor:"warnings"`
		Windows   []protocol.Window `cbor:"windows"`
		Traces    []protocol.Trace  `cbor:"traces"`
	}{r.ID, r.Setup, r.Now, r.Began, r.LastOp, r.OpBatches, r.ByType, r.Recent.Traced, r.Warnings, r.Records.Windows, r.Records.Traces})
	return slices.Insert(checkpoint.Under("run", []checkpoint.Part{r.stepsPart(), r.faultsPart(), r.signalsPart(kinds), r.findingsPart()}), 0, own)
}

type standing struct {
	Active       bool          `cbor:"active"`
	Nodes        []int         `cbor:"nodes"`
	UndoFailures int           `cbor:"-"`
	UndoFailed   bool          `cbor:"undo-failed"`
	Took         time.Duration `cbor:"took"`
}

type nemesisOp struct {
	F        string        `cbor:"f"`
	Value    edn.Value     `cbor:"value"`
	Decision int64         `cbor:"decision"`
	Invoked  time.Duration `cbor:"invoked"`
}

func (r *run) faultsPart() checkpoint.Part {
	for i := range r.Condition {
		r.Condition[i].UndoFailed = r.Condition[i].UndoFailures > 0
	}
	type counts struct {
		Entries int64 `cbor:"entries"`
		Landed  int64 `cbor:"landed"`
		Failed  int64 `cbor:"failed"`
	}
	type met struct {
		Healing []string `cbor:"healing"`
	}
	return part("faults", struct {
		Standing     []standing    `cbor:"standing"`
		Busy         nemesisOp     `cbor:"busy"`
		Latest       time.Duration `cbor:"latest"`
		Met          met           `cbor:"met"`
		OfferedFault bool          `cbor:"offered-fault"`
		Counts       counts        `cbor:"counts"`
	}{r.Condition, r.Busy, r.LastNemesisOp, met{r.Healing}, r.OfferedFault, counts{r.NemesisOps, r.Faults, r.FailedOps}})
}

type clients struct {
	Invoked          int64           `cbor:"invoked"`
	OK               int64           `cbor:"ok"`
	LastOK           time.Duration   `cbor:"last-ok"`
	LastFailure      time.Duration   `cbor:"last-failure"`
	Outage           int             `cbor:"outage"`
	OutageStart      time.Duration   `cbor:"outage-start"`
	InStep           protocol.ByType `cbor:"-"`
	Lately, LatelyOK float64         `cbor:"-"`
}

type crashLog struct {
	Suspects []suspect `cbor:"suspects"`
	Excuses  []struct {
		Span    span          `cbor:"-"`
		From    time.Duration `cbor:"from"`
		To      time.Duration `cbor:"to"`
		Nodes   []int         `cbor:"nodes"`
		Removal bool          `cbor:"removal"`
	} `cbor:"excuses"`
	Reported map[int]suspect `cbor:"reported"`
}

type suspect struct {
	Node  int            `cbor:"node"`
	Crash protocol.Crash `cbor:"crash"`
}

func (r *run) findingsPart() checkpoint.Part {
	for i := range r.Crashes.Excuses {
		excuse := &r.Crashes.Excuses[i]
		excuse.From, excuse.To = excuse.Span.From, excuse.Span.To
	}
	return part("findings", struct {
		Clients  clients            `cbor:"clients"`
		Crashes  crashLog           `cbor:"crashes"`
		Findings []protocol.Finding `cbor:"findings"`
	}{r.Clients, r.Crashes, r.Findings})
}
