package server

import (
	"bytes"
	"fmt"
	"hash/crc32"

	"qnemesis/edn"
	"qnemesis/internal/api"
	"qnemesis/internal/engine"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// input is a request's body, decoded into the field for its kind. A request
// and its replay from the journal take the same path, and so have the same effect.
type input struct {
	store.Input
	setup   nemesis.Setup
	ops     []edn.Op
	events  nemesis.Events
	request nemesis.Request
	firing  nemesis.Firing
	verdict nemesis.Verdict
	// armsFirst says that the reply has an op which must not run before the agents have its triggers.
	armsFirst bool
}

func decode(raw store.Input) (in *input, err error) {
	in = &input{Input: raw}
	switch in.Kind {
	case store.Start:
		err = in.Format.Unmarshal(in.Body, &in.setup)
		in.setup.Strategy = store.CampaignOf(in.setup).Strategy
	case store.Ops:
		in.ops, err = edn.ParseOps(in.Body, in.Format)
	case store.Events:
		err = decodeEvents(in.Body, in.Format, &in.events)
	case store.Next:
		err = in.Format.Unmarshal(in.Body, &in.request)
	case store.Fired:
		err = in.Format.Unmarshal(in.Body, &in.firing)
	case store.Finish:
		err = in.Format.Unmarshal(in.Body, &in.verdict)
	default:
		err = fmt.Errorf("unknown kind of input %q", in.Kind)
	}
	return in, err
}

// mostMaps is more than a run has nodes.
const mostMaps = 1000

// decodeEach is decode for an EDN body that may hold several maps, each of which begins a line.
func decodeEach(raw store.Input) (inputs []*input, err error) {
	for rest := raw.Body; len(inputs) == 0 || len(rest) > 0; {
		raw.Body, rest = cutMap(rest, raw.Format)
		in, err := decode(raw)
		if err != nil && (len(inputs) > 0 || len(rest) > 0) {
			return nil, fmt.Errorf("in map %d: %w", len(inputs)+1, err)
		} else if err != nil {
			return nil, err
		}
		if inputs = append(inputs, in); len(inputs) > mostMaps {
			return nil, fmt.Errorf("the body has over %d maps, which is the limit", mostMaps)
		}
	}
	return inputs, nil
}

// cutMap leaves a body whole unless another map follows its first form.
func cutMap(body []byte, format edn.Format) (first, rest []byte) {
	if format != edn.EDN || !bytes.Contains(body, []byte("\n{")) {
		return body, nil
	}
	first, rest, err := edn.Cut(body)
	if rest = bytes.TrimSpace(rest); err != nil || !bytes.HasPrefix(rest, []byte("{")) {
		return body, nil
	}
	return first, rest
}

// encode makes an input of a document that the server wrote itself.
func encode[Document any](kind store.Kind, document Document) (*input, error) {
	body, err := edn.EDN.Marshal(document)
	if err != nil {
		return nil, err
	}
	return decode(store.Input{Kind: kind, Batch: nemesis.Unnumbered, Body: body})
}

// apply gives the input to the run with the given id, sets its Answer, and returns that run and the reply.
func (in *input) apply(loaded *engine.Campaign, id string) (run *engine.Run, reply any, err error) {
	if in.Kind == store.Start {
		run, err = loaded.Start(id, in.setup)
		return run, api.Started{Run: id, Strategy: in.setup.Strategy}, err
	}
	if run = loaded.Run(id); run == nil {
		return nil, nil, nemesis.ErrFinished
	}
	switch in.Kind {
	case store.Ops:
		reply, err = api.Receipt{Received: len(in.ops)}, run.AddOps(in.Batch, in.ops)
	case store.Events:
		reply, err = api.Receipt{Received: len(in.events.Events)}, run.AddEvents(in.Batch, in.events)
	case store.Next:
		var decision nemesis.Decision
		decision, err = run.Next(in.request)
		reply, in.Answer = decision, digest(decision)
		in.armsFirst = decision.Op != nil && decision.Op.Trigger == nil && len(decision.Triggers) > 0
	case store.Fired:
		var strike nemesis.Strike
		strike, err = run.Fire(in.firing)
		reply, in.Answer = strike, uint32(strike.Decision)+1
	case store.Finish:
		err = run.Finish(in.verdict)
	}
	return run, reply, err
}

// digest is never 0.
func digest(decision nemesis.Decision) uint32 {
	// Stored journals have digests of these fields, whatever a trigger gains.
	triggers := make([]string, len(decision.Triggers))
	for i, t := range decision.Triggers {
		triggers[i] = fmt.Sprintf("{%d %s %v %t}", t.ID, t.Kind, t.Nodes, t.Freeze)
	}
	text := fmt.Append(nil, int64(decision.WaitUntil), triggers)
	if op := decision.Op; op != nil {
		text = fmt.Append(text, op.Decision, op.F, op.Value)
	}
	return max(1, crc32.ChecksumIEEE(text))
}
