package packets

import (
	"testing"
	"time"
)

func TestOnlyABusyNodeRestsAndNoSendIsMissedWhoseReceiveIsSeen(t *testing.T) {
	const tick, ticks = 50 * time.Millisecond, 6000
	type load struct {
		perTick int
		sparing bool
	}
	for at, want := range map[load][2]float64{
		{20, false}: {1, 1}, {40, false}: {1, 0.1}, {200, false}: {0.14, 0.1},
		{8, true}: {1, 1}, {16, true}: {1, 0.02}, {40, true}: {0.02, 0.02}, {200, true}: {0.02, 0.02},
	} {
		// The two nodes' ticks are out of step.
		for skew := time.Duration(0); skew < tick; skew += 7 * time.Millisecond {
			shifts, watching, watched := [2]shift{sendShift(), receiveShift()}, [2]bool{}, [2]float64{}
			for now := time.Duration(0); now < ticks*tick; now += tick {
				for i := range shifts {
					if watching[i] {
						shifts[i].counts["n2"] += at.perTick
						watched[i] += 1.0 / ticks
					}
					watching[i] = shifts[i].watches(now+time.Duration(1-i)*skew, at.sparing)
					if watching[1] && !watching[0] && now > 0 {
						t.Fatalf("at %v, %v out of step, only receives are watched", now, skew)
					}
				}
			}
			for i := range want {
				if watched[i] < want[i]/2 || watched[i] < want[i]-0.025 || watched[i] > want[i]+0.025 {
					t.Errorf("under %+v, sends and receives were watched for %.2f of the time, want %v", at, watched, want)
				}
			}
		}
	}
}
