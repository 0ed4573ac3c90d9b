package mallory

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// menu is what a test allows.
type menu struct {
	// faults come from Jepsen's own packages, whose ops take nodes in place of specs.
	faults []nemesis.Fault
	// custom are the other packages, whose ops are offered as they are.
	custom []customPackage
	// dispatched names the ops that the test's :dispatch knows.
	dispatched []string
	warnings   []string
}

// customPackage has one fault at a time: after any, all its resets are due.
type customPackage struct{ faults, resets []nemesis.Offer }

// listedOp is an entry of a package's :ops.
type listedOp struct {
	f      edn.Value
	values []edn.Value
}

// stockFaults are the faults of jepsen.nemesis.combined, without their values.
func stockFaults() []nemesis.Fault {
	all := edn.Keyword("all")
	return []nemesis.Fault{
		{F: edn.Keyword("start-partition"), Undo: &nemesis.Undo{F: edn.Keyword("stop-partition")}},
		{F: edn.Keyword("kill"), Undo: &nemesis.Undo{F: edn.Keyword("start"), Value: all}},
		{F: edn.Keyword("pause"), Undo: &nemesis.Undo{F: edn.Keyword("resume"), Value: all}},
	}
}

// stockTypes are the sorted :op-types by which its packages are known.
var stockTypes = [][]string{{"start-partition", "stop-partition"}, {"kill", "pause", "resume", "start"}}

func readMenu(form url.Values) (*menu, error) {
	setup, err := readField(form, "nemesis")
	if err != nil {
		return nil, err
	}
	packages, ok := setup.Get("nemeses")
	if !ok {
		return nil, errors.New("the field nemesis has no :nemeses")
	}
	m := &menu{}
	for _, pkg := range packages.Items {
		if get(pkg, "enabled").Name() == "true" {
			m.add(pkg)
		}
	}
	return m, nil
}

func (m *menu) add(pkg edn.Value) {
	var ops []listedOp
	for _, entry := range get(pkg, "enabled-ops").Items {
		op := listedOp{get(entry, "f"), get(entry, "values").Items}
		if op.f.IsZero() || !isPlain(op.f) || !isPlain(edn.Vector(op.values...)) {
			m.leaveOut(pkg, "its :ops hold more than plain data")
			return
		}
		ops = append(ops, op)
		m.dispatched = append(m.dispatched, op.f.Name())
	}
	if faults, ok := asStock(pkg, ops); ok {
		m.faults = append(m.faults, faults...)
		return
	}
	final := get(pkg, "reset-ops")
	resets := opsIn(final)
	if len(final.Items) > 0 && len(resets) == 0 || slices.ContainsFunc(resets, isNotPlainOffer) {
		m.leaveOut(pkg, "its :final-generator doesn't show how to heal")
		return
	}
	if faults := offersOf(ops, resets); len(faults) > 0 {
		m.custom = append(m.custom, customPackage{faults, resets})
	} else {
		m.leaveOut(pkg, "its :ops list no fault")
	}
}

func (m *menu) leaveOut(pkg edn.Value, why string) {
	m.warnings = append(m.warnings, fmt.Sprintf("the package of %.200s was left out, because %s", get(pkg, "op-types").String(), why))
}

func asStock(pkg edn.Value, ops []listedOp) (faults []nemesis.Fault, ok bool) {
	var types []string
	for _, f := range get(pkg, "op-types").Items {
		types = append(types, f.Name())
	}
	slices.Sort(types)
	if !slices.ContainsFunc(stockTypes, func(stock []string) bool { return slices.Equal(stock, types) }) {
		return nil, false
	}
	find := func(f edn.Value) int {
		return slices.IndexFunc(ops, func(op listedOp) bool { return op.f.String() == f.String() })
	}
	for _, fault := range stockFaults() {
		if i := find(fault.F); i >= 0 && find(fault.Undo.F) >= 0 {
			fault.Values = ops[i].values
			faults = append(faults, fault)
		}
	}
	return faults, len(faults) > 0 && 2*len(faults) == len(ops)
}

// opsIn finds the ops in a printed generator, which may wrap them in records.
func opsIn(generator edn.Value) (ops []nemesis.Offer) {
	if f := get(generator, "f"); generator.Kind == edn.KindMap && !f.IsZero() {
		return []nemesis.Offer{{F: f, Value: get(generator, "value"), Heals: true}}
	}
	for _, item := range generator.Items {
		ops = append(ops, opsIn(item)...)
	}
	return ops
}

func offersOf(ops []listedOp, resets []nemesis.Offer) (faults []nemesis.Offer) {
	for _, op := range ops {
		if slices.ContainsFunc(resets, named(op.f.Name())) {
			continue
		}
		if len(op.values) == 0 {
			faults = append(faults, nemesis.Offer{F: op.f})
		}
		for _, value := range op.values {
			faults = append(faults, nemesis.Offer{F: op.f, Value: value})
		}
	}
	return faults
}

func named(f string) func(nemesis.Offer) bool {
	return func(offer nemesis.Offer) bool { return offer.F.Name() == f }
}

func (m *menu) healing() (fs []edn.Value) {
	for _, pkg := range m.custom {
		for _, reset := range pkg.resets {
			fs = append(fs, reset.F)
		}
	}
	return fs
}

// plainAtom leaves out whatever could begin a reader macro or end a token.
var plainAtom = regexp.MustCompile(`^[\pL\pN_+*/.?!<>=$&-][\pL\pN_+*/.?!<>=$&%:-]*$`)

// isPlain reports whether read-string would read a value without running anything.
func isPlain(v edn.Value) bool {
	switch v.Kind {
	case edn.KindTagged:
		return false
	case edn.KindKeyword, edn.KindOther:
		return plainAtom.MatchString(v.Text)
	default:
		return !slices.ContainsFunc(v.Items, func(item edn.Value) bool { return !isPlain(item) })
	}
}

func isNotPlainOffer(offer nemesis.Offer) bool { return !isPlain(edn.Vector(offer.F, offer.Value)) }
