package checkpoint

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"qnemesis/internal/must"
)

func readAll(saved []byte) (labels []Label, data [][]byte, err error) {
	err = Read(bytes.NewReader(saved), func(label Label, r io.Reader) error {
		part, err := io.ReadAll(r)
		labels, data = append(labels, label), append(data, part)
		return err
	})
	return labels, data, err
}

func TestPartsReadBackAndAnyDamageIsNoticed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var parts []Part
		var labels []Label
		var data [][]byte
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 100, maxFrame, 2*maxFrame + 1}), 1, 3).Draw(t, "sizes") {
			labels = append(labels, Label{rapid.String().Draw(t, "name"), rapid.Uint32().Draw(t, "version")})
			data = append(data, bytes.Repeat([]byte{byte(size)}, size))
			parts = append(parts, Verbatim(labels[len(labels)-1], data[len(data)-1]))
		}
		var saved bytes.Buffer
		must.Do(Write(&saved, parts))
		whole := saved.Bytes()
		if gotLabels, got, err := readAll(whole); err != nil || !slices.Equal(gotLabels, labels) || !slices.EqualFunc(got, data, bytes.Equal) {
			t.Fatalf("read back %v: %v", gotLabels, err)
		}
		at := rapid.IntRange(0, len(whole)-1).Draw(t, "at")
		flipped := slices.Clone(whole)
		flipped[at] ^= byte(rapid.IntRange(1, 255).Draw(t, "bits"))
		for how, damaged := range map[string][]byte{"flipped": flipped, "cut short": whole[:at], "lacking a byte": slices.Concat(whole[:at], whole[at+1:])} {
			ignore := func(Label, io.Reader) error { return nil }
			if err := Read(bytes.NewReader(damaged), ignore); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Fatalf("%s: got %v", how, err)
			}
		}
	})
}

func convert[From, To any](from From) (to To, err error) {
	var saved bytes.Buffer
	must.Do(Value("", 1, &from).Save(&saved))
	err = Value("", 1, &to).Load(&saved)
	return to, err
}

func TestTagsAreTheFormatAndNotNamesOrLimits(t *testing.T) {
	type before struct {
		Seen [2]uint64 `cbor:"kinds"`
		Text string    `cbor:"text"`
	}
	type after struct {
		Renamed [4]uint64 `cbor:"kinds"`
		Line    string    `cbor:"text"`
		Added   int       `cbor:"added"`
	}
	got, err := convert[before, after](before{[2]uint64{5, 6}, "\xff"})
	if want := (after{Renamed: [4]uint64{5, 6}, Line: "\xff"}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := convert[after, before](after{}); err == nil {
		t.Error("a field was dropped in silence")
	}
}
