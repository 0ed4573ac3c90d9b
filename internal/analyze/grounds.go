package analyze

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
	"qnemesis/internal/results"
)

const (
	// As in the adapter, a moment has up to linesBeside from each log on either side, within linesReach.
	linesBeside, linesReach = 8, 2 * time.Second
	mostMoments             = 32
)

func (a *analysis) grounds() []*protocol.Grounds {
	all := []*protocol.Grounds{a.verdict.Grounds}
	for _, other := range a.verdict.Others {
		all = append(all, other.Grounds)
	}
	return slices.DeleteFunc(all, func(g *protocol.Grounds) bool { return g == nil })
}

// findWitnesses reads the history once more, with the clients' values, if the checker's failures need any.
func (a *analysis) findWitnesses(ctx context.Context) error {
	// The results have the history's own times, which must be those of the run.
	if !a.survey.timed() || a.survey.zero() != 0 {
		a.verdict.Grounds, a.verdict.Time = nil, 0
		for i := range a.verdict.Others {
			a.verdict.Others[i].Grounds, a.verdict.Others[i].Time = nil, 0
		}
	}
	var wanted []*results.Witnesses
	for _, grounds := range a.grounds() {
		if w := results.NewWitnesses(grounds); w != nil {
			wanted = append(wanted, w)
		}
	}
	if wanted == nil {
		return nil
	}
	_, err := a.files.history.eachOpInFull(ctx, func(op edn.Op, inFull func() edn.Value) error {
		if op.Process >= 0 {
			form := inFull()
			for _, w := range wanted {
				w.Add(form)
			}
		}
		return nil
	})
	for _, w := range wanted {
		w.End()
	}
	return err
}

// moments are the times that a finding may have, beyond those of the findings so far.
func (a *analysis) moments(found []protocol.Finding) (moments []time.Duration) {
	for _, f := range found {
		moments = append(moments, f.Time)
	}
	moments = append(moments, a.verdict.Time)
	for _, other := range a.verdict.Others {
		moments = append(moments, other.Time)
	}
	for _, grounds := range a.grounds() {
		absent, _ := grounds.Example.Get("last-absent")
		for _, op := range append([]edn.Value{absent}, grounds.Ops...) {
			at, _ := op.Get("time")
			nanoseconds, _ := strconv.ParseInt(at.Text, 10, 64)
			moments = append(moments, time.Duration(nanoseconds))
		}
	}
	moments = slices.DeleteFunc(moments, func(at time.Duration) bool { return at == 0 })
	return moments[:min(len(moments), mostMoments)]
}

// linesAround reads the logs once more.
func (logs nodeLogs) linesAround(moments []time.Duration) (lines []protocol.LogLine, err error) {
	for _, log := range logs {
		if len(moments) == 0 {
			break
		}
		near, err := log.linesNear(moments)
		if err != nil {
			return nil, err
		}
		wanted := make([]bool, len(near))
		for _, moment := range moments {
			next, _ := slices.BinarySearchFunc(near, moment, func(l protocol.LogLine, at time.Duration) int { return int(l.Time - at) })
			for i := max(0, next-linesBeside); i < min(len(near), next+linesBeside); i++ {
				wanted[i] = true
			}
		}
		for i, line := range near {
			if wanted[i] {
				lines = append(lines, line)
			}
		}
	}
	return lines, nil
}

func (l *nodeLog) linesNear(moments []time.Duration) (near []protocol.LogLine, err error) {
	text, err := openText(l.path)
	if err != nil {
		return nil, err
	}
	defer text.close()
	for {
		line, _, err := text.readLine(maxLogLine)
		if errors.Is(err, io.EOF) {
			return near, nil
		} else if err != nil {
			return nil, err
		}
		stamp, stamped := stampIn(line, l.near)
		at := stamp.Sub(l.lineZero)
		if stamped && !bytes.Contains(line, launchWords) && slices.ContainsFunc(moments, func(m time.Duration) bool { return (at - m).Abs() <= linesReach }) {
			near = append(near, protocol.LogLine{Node: l.node, Time: at, Text: string(line)})
		}
	}
}
