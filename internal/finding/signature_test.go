package finding

import "testing"

func TestAReplayMatchesWhateverTheShapeOfItsCycle(t *testing.T) {
	const rejected = "checker: the workload checker rejected the history: "
	for found, want := range map[string]bool{
		"G-single-item-realtime": true, "G-single-item-realtime, G2-item-realtime": true,
		"G-single-item": false, "G1c-realtime": false, "G-single-item-realtime, incompatible-order": false,
	} {
		if Matches(rejected+found, rejected+"G-nonadjacent-item-realtime") != want {
			t.Errorf("%s: want %v", found, want)
		}
	}
}
