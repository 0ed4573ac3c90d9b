package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// Limits on a test, above any that we know of.
const (
	// MaxFaults bounds the catalogue, and every other list of a test's nemesis ops.
	MaxFaults = 256
	// MaxTime bounds the times in a run, which keeps sums of them from overflowing.
	MaxTime = 100 * 365 * 24 * time.Hour

	maxNodes      = 256
	maxValues     = 1024
	maxOffers     = 1024
	maxKindLength = 1024
)

// CheckSetup returns a copy of a setup with its defaults filled in.
func CheckSetup(s Setup) (Setup, error) {
	if err := s.checkLimits(); err != nil {
		return s, err
	}
	s.Nodes, s.Faults = slices.Clone(s.Nodes), slices.Clone(s.Faults)
	if s.Concurrency == 0 {
		s.Concurrency = len(s.Nodes)
	}
	for i, node := range s.Nodes {
		if node == "" || slices.Index(s.Nodes, node) != i {
			return s, fmt.Errorf(":nodes has an empty or repeated name, %q", node)
		}
	}
	for _, part := range s.Without {
		if !slices.Contains(Parts(), part) {
			return s, fmt.Errorf(":without has %q; the parts are %v", part, Parts())
		}
	}
	for i := range s.Faults {
		if err := s.checkFault(i); err != nil {
			return s, fmt.Errorf("fault %d: %w", i, err)
		}
	}
	return s, nil
}

func (s *Setup) checkLimits() error {
	switch {
	case s.Name == "":
		return errors.New(":name is missing")
	case len(s.Nodes) == 0 || len(s.Nodes) > maxNodes:
		return fmt.Errorf(":nodes has %d names; it needs 1 to %d", len(s.Nodes), maxNodes)
	case s.Concurrency < 0:
		return fmt.Errorf(":concurrency is %d; it can't be negative", s.Concurrency)
	case len(s.Faults) > MaxFaults || len(s.Healing) > MaxFaults:
		return fmt.Errorf("too many :faults or :healing ops; the limit is %d", MaxFaults)
	case max(len(s.Pairs), len(s.OneShot), len(s.Idle), len(s.Ineffective)) > MaxFaults:
		return fmt.Errorf("too many :pairs, :one-shot, :idle or :ineffective values; the limit is %d each", MaxFaults)
	case slices.ContainsFunc(s.Pairs, func(pair Pair) bool { return pair.Fault.IsZero() || pair.Healing.IsZero() }):
		return errors.New("each of the :pairs needs a :fault and a :healing")
	case !(s.FaultRate >= 0) || math.IsInf(s.FaultRate, 0):
		return fmt.Errorf(":fault-rate is %v; it must be a positive number of faults per minute", s.FaultRate)
	case s.LongestHold > 0 && s.ShortestHold > s.LongestHold:
		return fmt.Errorf(":shortest-hold is %v, which is over :longest-hold, %v", s.ShortestHold, s.LongestHold)
	}
	return cmp.Or(CheckTime(":recovery-limit", s.RecoveryLimit), CheckTime(":delay", s.Delay),
		CheckTime(":shortest-hold", s.ShortestHold), CheckTime(":longest-hold", s.LongestHold))
}

func (s *Setup) checkFault(i int) error {
	position := func(name string) int {
		return slices.IndexFunc(s.Faults, func(fault Fault) bool { return fault.F.Name() == name })
	}
	fault := &s.Faults[i]
	switch {
	case fault.F.IsZero():
		return errors.New(":f is missing")
	case position(fault.F.Name()) != i:
		return fmt.Errorf("%v is listed twice", fault.F)
	case len(fault.Values) > maxValues:
		return fmt.Errorf("%v has %d :values; the limit is %d", fault.F, len(fault.Values), maxValues)
	case fault.Undo != nil && fault.Undo.F.IsZero():
		return fmt.Errorf("the :undo of %v has no :f", fault.F)
	case fault.Undo != nil && position(fault.Undo.F.Name()) >= 0:
		return fmt.Errorf("%v is both a fault and the :undo of %v", fault.Undo.F, fault.F)
	}
	switch fault.Effect = fault.Does(); fault.Effect {
	case Kill, Pause, Partition, "":
	default:
		return fmt.Errorf(":effect is %q; it must be :kill, :pause or :partition", fault.Effect)
	}
	return nil
}

// CheckEvents says what is wrong with a batch of events.
func CheckEvents(e *Events) error {
	for i := range e.Events {
		event := &e.Events[i]
		if event.Kind == "" || len(event.Kind) > maxKindLength {
			return fmt.Errorf("event %d: :kind must be a name of 1 to %d bytes", i, maxKindLength)
		}
		if err := CheckTime(":time", event.Time); err != nil {
			return fmt.Errorf("event %d: %w", i, err)
		}
	}
	for i, crash := range e.Crashes {
		if err := CheckTime(":time", crash.Time); err != nil {
			return fmt.Errorf("crash %d: %w", i, err)
		}
	}
	return cmp.Or(checkFolds(e.Folds), CheckTime(":through", e.Through))
}

// CheckRequest says what is wrong with a request.
func CheckRequest(request Request) error {
	if len(request.Offers) > maxOffers {
		return fmt.Errorf("there are %d :offers; the limit is %d", len(request.Offers), maxOffers)
	}
	if i := slices.IndexFunc(request.Offers, func(offer Offer) bool { return offer.F.IsZero() }); i >= 0 {
		return fmt.Errorf("offer %d has no :f", i)
	}
	return CheckTime(":time", request.Time)
}

// CheckTime says what is wrong with the time in a field.
func CheckTime(field string, t time.Duration) error {
	if t < 0 || t > MaxTime {
		return fmt.Errorf("%s is %d; times are nanoseconds since the run began", field, t)
	}
	return nil
}
