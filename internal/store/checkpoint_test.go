package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"qnemesis/internal/must"
)

func writing(pieces ...[]byte) func(io.Writer) error {
	return func(w io.Writer) (err error) {
		for _, piece := range pieces {
			_, failure := w.Write(piece)
			err = errors.Join(err, failure)
		}
		return err
	}
}

func TestTheLastWholeCheckpointIsLoaded(t *testing.T) {
	s := must.Get(Open(t.TempDir()))
	defer s.Close()
	noise := make([]byte, 4*partBytes)
	must.Get(rand.NewChaCha8([32]byte{}).Read(noise))
	saved := map[Campaign][]byte{}
	rapid.Check(t, func(t *rapid.T) {
		campaign := Campaign{Name: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")}
		var pieces [][]byte
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{1, 300, partBytes - 1, partBytes, len(noise)}), 1, 4).Draw(t, "sizes") {
			pieces = append(pieces, noise[:size])
		}
		failure := rapid.SampledFrom([]error{nil, io.ErrShortWrite}).Draw(t, "failure")
		err := s.SaveCheckpoint(campaign, func(w io.Writer) error { return errors.Join(writing(pieces...)(w), failure) })
		if !errors.Is(err, failure) {
			t.Fatalf("saving gave %v, want %v", err, failure)
		} else if err == nil {
			saved[campaign] = bytes.Join(pieces, nil)
		}
		var loaded []byte
		must.Do(s.LoadCheckpoint(campaign, func(r io.Reader) (err error) {
			loaded, err = io.ReadAll(r)
			return err
		}))
		if want := saved[campaign]; !bytes.Equal(loaded, want) || (loaded == nil) != (want == nil) {
			t.Fatalf("loaded %d bytes, which are not the %d saved", len(loaded), len(want))
		}
	})
}
