package experiment

import (
	"fmt"

	"qnemesis/internal/experiment/stats"
)

// usefulSpeedup is the gain that advice on the number of trials is for.
const usefulSpeedup = 2

// Foresight says how large a difference the plan's trials could show. It is empty if they time no finds.
func (p Plan) Foresight() string {
	if len(p.Bugs) == 0 || len(p.Arms) < 2 {
		return ""
	}
	enough := (stats.FindsToDetect(usefulSpeedup) + len(p.Bugs) - 1) / len(p.Bugs)
	advice := fmt.Sprintf("A speed-up of %d× takes --trials %d.", usefulSpeedup, max(enough, fewestTrials))
	if p.Hunt.Trials < fewestTrials {
		return fmt.Sprintf("Under %d trials a side can't show any difference. %s", fewestTrials, advice)
	}
	sentence := fmt.Sprintf("If nearly all end in a find, %d trials a side would %s.", p.Hunt.Trials, wouldShow(stats.Detectable(float64(p.Hunt.Trials*len(p.Bugs)))))
	if p.Hunt.Trials < enough {
		sentence += " " + advice
	}
	return sentence
}

func wouldShow(speedup float64) string {
	return fmt.Sprintf("show a speed-up of %.1f× three times in four", speedup)
}

// detectable goes by the finds that there were, since a miss says little about a time. It is nil if they were too few.
func detectable(own, baseline *Finds) *float64 {
	if own == nil || own.Found+baseline.Found < 2*fewestTrials || min(own.Trials/own.Bugs, baseline.Trials/baseline.Bugs) < fewestTrials {
		return nil
	}
	// Lost trials can leave the sides unequal, and the smaller one counts for more.
	trials := 2 / (1/float64(own.Trials) + 1/float64(baseline.Trials))
	return new(stats.Detectable(trials * float64(own.Found+baseline.Found) / float64(own.Trials+baseline.Trials)))
}

func powerInWords(arm, baseline *ArmResult) string {
	own := arm.Overall()
	switch {
	case own == nil || arm.Detectable == nil && own.Significant:
		return ""
	case arm.Detectable == nil:
		return fmt.Sprintf("There were too few trials or finds to rule out even a large difference between %s and %s.", arm.Name, baseline.Name)
	}
	return fmt.Sprintf("With the %d finds that %s and %s had, the trials would %s; a smaller one could well be missed.",
		own.Found+baseline.Overall().Found, arm.Name, baseline.Name, wouldShow(*arm.Detectable))
}
