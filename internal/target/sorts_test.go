package target

import (
	"fmt"
	"testing"
	"time"

	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

func TestTheFirstFindingHidesNoOther(t *testing.T) {
	b := &bench{now: time.Second}
	test := b.start(Options{Duration: time.Minute})
	for key := range 40 {
		test.history.found(Finding{Kind: NotLinearizable, Summary: fmt.Sprintf("key %d is not linearizable", key)})
	}
	for i, node := range fiveNodes {
		b.now += time.Second
		test.Crashed(node, fmt.Sprintf("%s crashed: panic: index %d is out of range", node, i))
	}
	test.Crashed("n1", "n1 crashed: panic: no snapshot")

	setup := test.Driver.setup
	run := must.Get(must.Get(nemesis.NewCampaign(setup.Strategy)).Start("run", setup))
	must.Do(run.Finish(must.Get(test.Finish()).Verdict()))
	var got string
	for _, f := range run.Document().Findings {
		got += fmt.Sprintf("%s at %v × %d; ", f.Kind, f.Time, f.Count)
	}
	if want := "checker at 1s × 40; crash at 2s × 5; crash at 6s × 1; "; got != want {
		t.Errorf("the findings are %q, want %q", got, want)
	}
}
