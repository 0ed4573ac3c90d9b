// Package gobbed lets a type be checkpointed without exporting its fields: it
// keeps them in a struct of its own, and marshals that. The fields' names are
// then a released format, which the kept checkpoints test.
package gobbed

import (
	"bytes"
	"encoding/gob"
)

// Marshal encodes state.
func Marshal[T any](state *T) ([]byte, error) {
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(state)
	return out.Bytes(), err
}

// Unmarshal replaces state, or leaves it alone on an error.
func Unmarshal[T any](data []byte, state *T) error {
	var decoded T
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&decoded); err != nil {
		return err
	}
	*state = decoded
	return nil
}
