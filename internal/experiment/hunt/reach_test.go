package hunt

import (
	"fmt"
	"testing"

	"qnemesis/nemesis"
)

func TestAKindIsUnstruckOnlyIfNoRunStruckIt(t *testing.T) {
	all := Reach{}
	var news []int
	for _, doc := range []nemesis.Document{
		{Unstruck: []string{"sync", "vote"}, Struck: []nemesis.StruckPair{{Kind: "rename", Fault: "pause"}}},
		{Unstruck: []string{"rename", "sync"}, Struck: []nemesis.StruckPair{{Kind: "vote", Fault: "kill"}}},
		{Struck: []nemesis.StruckPair{{Kind: "rename", Fault: "kill"}, {Kind: "rename", Fault: "pause"}, {Kind: "vote", Fault: "kill"}}},
	} {
		more := reachOf(doc).beyond(all)
		all.add(more)
		news = append(news, len(more))
	}
	const want = "map[rename:[kill pause] sync:[] vote:[kill]] [3 1 1]; 3 kinds of event, and 2 of them struck by a fault. Never struck: sync"
	if got := fmt.Sprintf("%v %v; %s", all, news, all.inWords()); got != want {
		t.Errorf("got %s", got)
	}
}
