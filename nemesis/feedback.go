package nemesis

import "time"

// feedback counts the steps that were scored before all their events had come.
type feedback struct {
	Late int64
	// Due is the end of the last step's window, or 0 once that step has been counted.
	Due time.Duration
}

// checkFeedback is called as a step is scored. A strike closes the window at
// once, so then only the events that are older than patience are due.
func (r *Run) checkFeedback() {
	end, _ := r.s.Step.windowEnd()
	if r.s.Triggers.Fired {
		end = min(end, r.s.Now-patience)
	}
	r.s.Feedback.Due = end
	for _, observer := range r.s.Observers {
		if observer.Heard {
			r.s.Feedback.missing(observer.Through)
		}
	}
}

// missing takes a time from which the last step lacked a node's events.
func (f *feedback) missing(from time.Duration) {
	if from < f.Due {
		f.Late, f.Due = f.Late+1, 0
	}
}
