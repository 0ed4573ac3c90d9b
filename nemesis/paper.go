package nemesis

import (
	"fmt"
	"slices"

	"qnemesis/learner"
)

// paper is what the published algorithm learns: a row for each state, and a
// column for each kind of fault and for doing nothing.
type paper struct {
	Table   learner.Table
	Columns numbering[string]
}

func (p *paper) columns(all []choice) (groups []string, columns []int) {
	for _, option := range all {
		if !slices.Contains(groups, option.Group) {
			groups, columns = append(groups, option.Group), append(columns, int(p.Columns.of(option.Group)))
		}
	}
	return groups, columns
}

// paperLearn rewards the step with 0 for a new state, and -1 for any other.
func (r *Run) paperLearn(all []choice) (situation, float64) {
	p, step := &r.campaign.s.Paper, &r.s.Step
	signature := r.s.StepSummary.Summary().Sign(&r.campaign.s.Kinds)
	row, isNew := r.classify(r.campaign.paperStates, &signature)
	view := situation{Choices: all, Row: row}
	if !step.Learns {
		return view, 0
	}
	reward := -1.0
	if isNew && !step.Record.Failed {
		reward = 0
	}
	_, columns := p.columns(all)
	p.Table.Learn(step.Row, int(step.Action.ID), reward, row, columns)
	return view, reward
}

// paperChoose picks a kind of fault, allowed now or not, and leaves its value to chance.
func (r *Run) paperChoose(view situation) choice {
	p := &r.campaign.s.Paper
	groups, columns := p.columns(view.Choices)
	picked := p.Table.Choose(r.random, view.Row, columns)
	options := slices.DeleteFunc(view.Choices, func(c choice) bool { return c.Group != groups[picked] })
	r.s.Step = step{Learns: true, Row: view.Row, Action: learner.Action{ID: int32(columns[picked])}, Record: Step{
		Why: fmt.Sprintf("%s, valued at %.2f in state %d", groups[picked], p.Table.Value(view.Row, columns[picked]), view.Row),
	}}
	return options[r.random.IntN(len(options))]
}
