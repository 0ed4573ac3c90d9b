package results

import (
	"slices"
	"strconv"

	"qnemesis/edn"
	"qnemesis/internal/finding/explain"
	"qnemesis/internal/protocol"
)

// Of the ops on an element, endOps are kept at each end. Of the reads of a whole collection, the lastReads are.
const endOps, lastReads = 4, 16

// Witnesses picks the ops of a history that bear on some grounds.
type Witnesses struct {
	grounds *protocol.Grounds
	invoked map[string]edn.Value
	// keyed says that the ops' values are jepsen.independent's tuples.
	keyed       bool
	own, others []edn.Value
	ended       bool
}

// NewWitnesses returns nil if the grounds need no ops.
func NewWitnesses(grounds *protocol.Grounds) *Witnesses {
	if grounds == nil || !slices.Contains(append([]string{explain.NotLinearizable, "incompatible-order", "errors"}, elementSorts...), grounds.Anomaly) {
		return nil
	}
	return &Witnesses{grounds: grounds, invoked: map[string]edn.Value{}}
}

func same(a, b edn.Value) bool {
	return a.Text == b.Text && slices.EqualFunc(a.Items, b.Items, same) && isCollection(a) == isCollection(b)
}

func isCollection(v edn.Value) bool {
	return v.Kind == edn.KindVector || v.Kind == edn.KindList || v.Kind == edn.KindSet
}

// Add takes each client op in turn, as a map.
func (w *Witnesses) Add(op edn.Value) {
	process, value := explain.Get(op, "process").Text, explain.Get(op, "value")
	isTuple := !w.grounds.Key.IsZero() && value.Kind == edn.KindVector && len(value.Items) == 2
	ownKey := isTuple && same(value.Items[0], w.grounds.Key)
	if ownKey && !w.keyed {
		w.keyed, w.own, w.others = true, nil, nil
	}
	if explain.Get(op, "type").Name() == "invoke" {
		w.invoked[process] = explain.Get(op, "time")
		return
	}
	if ownKey {
		value = value.Items[1]
	}
	if !w.ended && ownKey == w.keyed {
		w.addCompletion(op, value)
	}
	delete(w.invoked, process)
}

func (w *Witnesses) addCompletion(op, value edn.Value) {
	example, succeeded := w.grounds.Example, explain.Get(op, "type").Name() == "ok"
	plain := func() edn.Value { return w.told(op, edn.Keyword("value"), value) }
	switch w.grounds.Anomaly {
	case explain.NotLinearizable:
		if w.ended = same(explain.Get(op, "time"), explain.Get(example, "time")) && same(explain.Get(op, "process"), explain.Get(example, "process")); w.ended {
			w.own, w.others = append(lastBefore(w.others, w.invoked[explain.Get(op, "process").Text]), plain()), nil
		} else if succeeded && explain.Get(op, "f").Name() != "read" {
			w.others = append(w.others, plain())
		}
	case "incompatible-order":
		for _, list := range explain.Get(example, "values").Items {
			read := edn.Vector(edn.Keyword("r"), explain.Get(example, "key"), list)
			has := func(txn edn.Value) bool {
				return slices.ContainsFunc(txn.Items, func(step edn.Value) bool { return same(step, read) })
			}
			if succeeded && has(value) && !slices.ContainsFunc(w.own, func(o edn.Value) bool { return has(explain.Get(o, "value")) }) {
				w.own = append(w.own, plain())
			}
		}
	default:
		if w.grounds.Anomaly == "errors" && len(example.Items) == 3 {
			example = example.Items[1]
		}
		if same(value, example) {
			if w.own = append(w.own, plain()); len(w.own) > 2*endOps {
				w.own = slices.Delete(w.own, endOps, endOps+1)
			}
		} else if succeeded && isCollection(value) && w.grounds.Anomaly != "errors" {
			holds := len(value.Items) - len(slices.DeleteFunc(slices.Clone(value.Items), func(item edn.Value) bool { return same(item, example) }))
			read := w.told(op, edn.Keyword("size"), edn.Int(int64(len(value.Items))), edn.Keyword("holds"), edn.Int(int64(holds)))
			w.others = append(w.others[max(0, len(w.others)+1-lastReads):], read)
		}
	}
}

func lastBefore(ops []edn.Value, moment edn.Value) []edn.Value {
	nanoseconds := func(time edn.Value) int64 {
		n, _ := strconv.ParseInt(time.Text, 10, 64)
		return n
	}
	for _, op := range slices.Backward(ops) {
		if nanoseconds(explain.Get(op, "time")) < nanoseconds(moment) {
			return []edn.Value{op}
		}
	}
	return nil
}

func (w *Witnesses) told(op edn.Value, more ...edn.Value) edn.Value {
	entries := []edn.Value{edn.Keyword("invoked"), w.invoked[explain.Get(op, "process").Text]}
	for _, key := range []string{"time", "process", "type", "f", "node", "through"} {
		if value := explain.Get(op, key); !value.IsZero() {
			entries = append(entries, edn.Keyword(key), value)
		}
	}
	return edn.Map(append(entries, more...)...)
}

// End puts the ops in the grounds.
func (w *Witnesses) End() {
	if w.grounds.Ops = w.own; w.grounds.Anomaly != explain.NotLinearizable {
		w.grounds.Ops = slices.Concat(w.own, w.others)
	}
}
