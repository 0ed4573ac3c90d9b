package experiment

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"qnemesis/nemesis"
	"qnemesis/timeline"
)

// Target is a system that trials run on.
type Target interface {
	// String names the system, and all of its settings that bear on a trial.
	fmt.Stringer
	// switchable says that bugs can be switched on and off, so that there is a correct system to run.
	switchable() bool
	// givesAgents says whether an arm has agents in the trials whose states are counted.
	givesAgents(Arm) bool
	check(Plan) error
	// run starts from what a warm-up learned, if there was one.
	run(ctx context.Context, t trial, learned []byte) (outcome, error)
}

// purpose is what a trial is for. Only a hunt stops at its first finding.
type purpose string

const (
	hunt   purpose = "hunt"
	survey purpose = "states"
	pilot  purpose = "pilot"
	warmUp purpose = "warm-up"
)

// trial is one fresh campaign. With the target and the build, it determines the outcome.
type trial struct {
	Purpose   purpose
	Arm       Arm
	Bug       string
	Number    int
	Seed      int64
	Budget    time.Duration
	FaultRate float64
	// System is the bug's.
	System string `json:",omitempty"`
	// WarmUp is the trial that the campaign learns in first.
	WarmUp *trial
}

func (t trial) String() string {
	what := string(t.Purpose)
	if t.Purpose == hunt {
		what = t.Bug
	} else if t.System != "" {
		what += " for " + t.Bug
	}
	return fmt.Sprintf("%s, %s, trial %d", t.Arm.Name, what, t.Number)
}

func (p Plan) trial(why purpose, arm Arm, bug Bug, number int, budget time.Duration) trial {
	t := trial{Purpose: why, Arm: arm, Bug: bug.Name, System: bug.System, Number: number, Budget: budget}
	t.Seed = deriveSeed(fmt.Sprintln(p.Seed, why, arm.Name, bug.Name, number))
	if arm.matched() {
		t.FaultRate = cmp.Or(p.FaultRate, p.piloted[bug.System])
	}
	if arm.Warm && why != warmUp {
		t.WarmUp = new(p.trial(warmUp, arm, correctSystem, number, p.Hunt.Duration))
	}
	return t
}

// deriveSeed gives unrelated seeds for different texts. They have 53 bits, so that any reader of JSON keeps them exact.
func deriveSeed(text string) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 11)
}

// outcome is what came of a trial.
type outcome struct {
	// Finding describes the first finding, if there was one, and Time is when it came.
	Finding string
	Time    time.Duration
	Runs    []runRecord
	// Failures has the message of each run that died, and was tried again.
	Failures []string `json:",omitempty"`
	// Others has the signatures of findings that were not the bug.
	Others []string `json:",omitempty"`
	// Overload is a warning, if the machine was too busy meanwhile.
	Overload string `json:",omitempty"`
	// Learned is the campaign after a warm-up.
	Learned []byte
}

func (o outcome) found() bool { return o.Finding != "" }

// runRecord is what a comparison needs of one run.
type runRecord struct {
	Duration time.Duration
	Faults   int64
	// Unknown says that the checker couldn't say, or had too little to judge.
	Unknown  bool
	Warnings []string
	Windows  []window
	Pairs    []struckPair
}

type window struct {
	End       time.Duration
	Signature timeline.Signature
	Calm      bool
}

type struckPair struct{ Kind, Fault string }

func recordOf(doc nemesis.Document, windows []nemesis.Window) runRecord {
	record := runRecord{Duration: doc.Duration, Faults: doc.Faults, Unknown: doc.Verdict == "inconclusive", Warnings: doc.Warnings}
	for _, w := range windows {
		record.Windows = append(record.Windows, window{w.End, w.Signature, w.Calm})
	}
	record.Pairs = collect(doc.Struck, func(p nemesis.StruckPair) struckPair { return struckPair{p.Kind, p.Fault} })
	return record
}

// finished is a trial with its outcome.
type finished struct {
	trial
	outcome
	// err is why the trial was lost, if it was. Only its Failures then mean anything.
	err error
}

func (f finished) whole() bool { return f.err == nil }

// minTime keeps a find at the very start from taking a geometric mean to zero.
const minTime = time.Millisecond

// counted is the time that a trial counts for. A miss is the whole budget, and no find is worse than a miss.
func (f finished) counted() time.Duration {
	if !f.found() {
		return f.Budget
	}
	return min(max(f.Time, minTime), f.Budget)
}

// exposure is the faults of some runs, and the time that they took.
type exposure struct {
	faults int64
	time   time.Duration
}

func exposureOf(trials ...finished) (total exposure) {
	for _, t := range trials {
		for _, run := range t.Runs {
			total.faults += run.Faults
			total.time += run.Duration
		}
	}
	return total
}

func (e exposure) perMinute() float64 {
	if e.time == 0 {
		return 0
	}
	return float64(e.faults) / e.time.Minutes()
}

func pooledRate(exposures []exposure) float64 {
	var total exposure
	for _, e := range exposures {
		total.faults += e.faults
		total.time += e.time
	}
	return total.perMinute()
}
