// Package rate holds a control to a given fault rate, by scaling its delays.
package rate

import (
	"cmp"
	"math"
	"time"

	"qnemesis/internal/strategy"
)

const (
	// defaultRate is for a control that isn't told one: about adaptive's on a Raft store, in faults per minute.
	defaultRate = 40
	// priorFaults is how many faults the guess at a control's own rate is worth.
	priorFaults = 4
	// Being leanFaults behind or ahead changes the speed by e times, and no more.
	leanFaults = 10
	maxSpeed   = 100
)

// Keeper keeps the count for a campaign.
type Keeper struct {
	// Guess is the control's own rate before it is measured, in faults per minute.
	Guess  float64 `cbor:"-"`
	Faults float64 `cbor:"faults"`
	// Owed is the faults that the rate has called for so far.
	Owed float64 `cbor:"owed"`
	// Minutes is the time that has passed for the control, which is the real time times its speed.
	Minutes float64 `cbor:"minutes"`
}

// Observe counts time and faults.
func (k *Keeper) Observe(v strategy.View, news strategy.News) {
	switch news := news.(type) {
	case strategy.Elapsed:
		minutes := time.Duration(news).Minutes()
		k.Minutes += minutes * k.Speed(v)
		k.Owed += minutes * wanted(v)
	case strategy.Completed:
		if news.Landed() {
			k.Faults++
		}
	}
}

// Speed divides the wanted rate by the control's own, as measured so far, and
// leans a little to make up for what it is behind or ahead.
func (k *Keeper) Speed(v strategy.View) float64 {
	own := (k.Faults + priorFaults) / (k.Minutes + priorFaults/k.Guess)
	lean := math.Exp(max(-1, min(1, (k.Owed-k.Faults)/leanFaults)))
	return max(1.0/maxSpeed, min(maxSpeed, wanted(v)/own*lean))
}

func wanted(v strategy.View) float64 { return cmp.Or(v.Setup().FaultRate, defaultRate) }
