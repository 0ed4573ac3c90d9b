package learner

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestTableFollowsThePublishedUpdate(t *testing.T) {
	var table Table
	table.Learn(1, 0, -1, 0, []int{0})
	table.Learn(0, 2, -1, 1, []int{0})
	table.Learn(0, 2, 0, 1, []int{0, 1})
	// 0.1 × (-1 + 0.6 × -0.1), then 0.9 of that, as the untried action's 0 is the maximum.
	if got, want := table.Value(0, 2), 0.9*-0.106; math.Abs(got-want) > 1e-12 {
		t.Errorf("Q is %v, want %v", got, want)
	}
}

func TestTableChoosesBySoftmax(t *testing.T) {
	table, random := Table{rows: [][]float64{{0, -math.Log(3)}}}, rand.New(rand.NewPCG(1, 2))
	worse := 0
	for range 10_000 {
		worse += table.Choose(random, 0, []int{0, 1})
	}
	if worse < 2350 || worse > 2650 {
		t.Errorf("the worse action was chosen %d times in 10,000, want about 2,500", worse)
	}
}

// In this world only action 1 opens the door, and only action 2 with the door open sees anything new.
func TestLinearLearnsAnActionWhoseRewardComesLater(t *testing.T) {
	var actions []Action
	for i := range int32(4) {
		actions = append(actions, Action{Group: i, ID: 4 + i, Prior: 1})
	}
	closed, open := Situation{[]int32{0}, actions}, Situation{[]int32{1}, actions}
	var learner Linear
	random, now := rand.New(rand.NewPCG(3, 4)), closed
	for step := range int32(1000) {
		chances, _ := learner.Policy(now)
		picked := Draw(random, chances)
		transition := Transition{Features: now.Features, Action: actions[picked], Marks: []int32{0}, Next: closed}
		if picked == 1 {
			transition.Next = open
		}
		if picked == 2 && now.Features[0] == 1 {
			transition.Marks = []int32{0, 1 + step}
		}
		learner.Learn(random, transition)
		now = transition.Next
	}
	if chances, _ := learner.Policy(closed); chances[1] < 0.6 {
		t.Errorf("with the door closed the chances are %.2f, want action 1 to lead", chances)
	}
	chances, _ := learner.Policy(open)
	if chances[2] < 0.6 || chances[3] < exploration/4 {
		t.Errorf("with the door open the chances are %.2f, want action 2 to lead and none to vanish", chances)
	}
}

func TestAGroupThatDidBadlyKeepsAQuarterOfItsChance(t *testing.T) {
	actions := []Action{{Group: 0, Prior: 2}, {Group: 1, Prior: 1}, {Group: 1, Prior: 1}}
	chances := chancesOf(actions, []float64{1, 1e-6, 1e-12})
	// The better of the two gets all that the group is owed; the worse gets only the prior's share.
	for i, want := range []float64{0.875, 0.1125, 0.0125} {
		if math.Abs(chances[i]-want) > 1e-4 {
			t.Errorf("the chances are %.4f, want %v for action %d", chances, want, i)
		}
	}
}
