package experiment

import (
	"reflect"
	"strings"
	"testing"

	"qnemesis/nemesis"
)

func TestParseArms(t *testing.T) {
	got, err := ParseArms([]string{"jepsen-matched", " adaptive-warm-no-pace-no-triggers", "jepsen-matched", "paper-x8-apart"})
	want := []Arm{
		{Name: "jepsen-matched", Strategy: nemesis.JepsenMatched},
		{Name: "adaptive-warm-no-pace-no-triggers", Strategy: nemesis.Adaptive, Without: []nemesis.Part{nemesis.Pace, nemesis.Triggers}, Warm: true},
		{Name: "jepsen-matched-2", Strategy: nemesis.JepsenMatched},
		{Name: "paper-x8-apart", Strategy: nemesis.Paper, Workers: 8, Apart: true},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, name := range []string{"", "clever", "random-warm", "random-no-pace", "adaptive-no-", "adaptive-no-luck", "adaptive-warmer", "adap-warmtive", "random-2", "adaptive-x0", "adaptive-x2-x2", "adaptive-x999"} {
		if _, err := ParseArms([]string{name}); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestSelectBugs(t *testing.T) {
	catalogue := []Bug{{Name: "a", Class: "easy"}, {Name: "b", Class: "easy", HeldOut: true}, {Name: "c", Class: "narrow"}}
	for names, want := range map[string]string{"all": "abc", "none": "", "c,a,c": "ac", "easy": "ab", "held-out,narrow": "bc", "tuning": "ac"} {
		bugs, err := SelectBugs(catalogue, strings.Split(names, ","))
		if got := strings.Join(collect(bugs, func(b Bug) string { return b.Name }), ""); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", names, got, err, want)
		}
	}
	if _, err := SelectBugs(catalogue, []string{"d"}); err == nil || !strings.Contains(err.Error(), "a, b, c, easy, narrow, tuning, held-out, all, none") {
		t.Errorf("got %v", err)
	}
}
