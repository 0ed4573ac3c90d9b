package learner

import (
	"math/rand/v2"
	"slices"

	"qnemesis/internal/gobbed"
)

// The published learning rate and discount.
const (
	tableAlpha = 0.1
	tableGamma = 0.6
)

// Table is tabular Q-learning as published in "Greybox Fuzzing of Distributed
// Systems": values start at 0, and the choice is a softmax with no temperature.
// The zero value is ready to use.
type Table struct{ rows [][]float64 }

func (t *Table) values(state int, actions []int) []float64 {
	values := make([]float64, len(actions))
	for i, action := range actions {
		values[i] = t.Value(state, action)
	}
	return values
}

// Value returns Q(state, action).
func (t *Table) Value(state, action int) float64 {
	if state >= len(t.rows) || action >= len(t.rows[state]) {
		return 0
	}
	return t.rows[state][action]
}

// Choose returns the position of one of the actions.
func (t *Table) Choose(random *rand.Rand, state int, actions []int) int {
	return Draw(random, softmax(t.values(state, actions), 1))
}

// Learn takes the reward of an action that led to a state where nextActions can be chosen.
func (t *Table) Learn(state, action int, reward float64, next int, nextActions []int) {
	target := reward + tableGamma*slices.Max(t.values(next, nextActions))
	t.rows = grown(t.rows, state)
	t.rows[state] = grown(t.rows[state], action)
	t.rows[state][action] += tableAlpha * (target - t.rows[state][action])
}

// MarshalBinary saves the table.
func (t *Table) MarshalBinary() ([]byte, error) { return gobbed.Marshal(&t.rows) }

// UnmarshalBinary restores what MarshalBinary saved.
func (t *Table) UnmarshalBinary(data []byte) error { return gobbed.Unmarshal(data, &t.rows) }
