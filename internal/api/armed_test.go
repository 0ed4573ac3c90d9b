package api

import (
	"testing"

	"qnemesis/nemesis"
)

func TestOnlyAChangeWakesTriggerPolls(t *testing.T) {
	armed := NewArmedSet()
	triggers := []nemesis.Trigger{{ID: 1, Nodes: []string{"n1"}}}
	for i, wakes := range []bool{true, false} {
		_, changed := armed.get()
		armed.Set(triggers)
		woke := true
		select {
		case <-changed:
		default:
			woke = false
		}
		if woke != wakes {
			t.Errorf("set %d: woke is %v", i, woke)
		}
	}
}
