package schedule

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/edn"
)

func TestAFileReadsBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Schedule{Signature: rapid.String().Draw(t, "signature"), Seed: 1, Until: time.Nanosecond}
		for range rapid.IntRange(0, 5).Draw(t, "ops") {
			s.Until += time.Duration(rapid.Int64Range(0, int64(24*time.Hour)).Draw(t, "gap"))
			op := Op{At: s.Until, F: edn.Keyword("kill"), Value: edn.String("n1"), Offered: rapid.Bool().Draw(t, "offered")}
			if rapid.Bool().Draw(t, "strike") {
				op.On = &Event{Kind: "kind" + rapid.String().Draw(t, "kind"), Node: rapid.String().Draw(t, "node"), Freeze: rapid.Bool().Draw(t, "freeze")}
				if op.On.After = rapid.String().Draw(t, "after"); op.On.After != "" {
					op.On.Within = time.Duration(rapid.Int64Range(1, int64(maxWithin)).Draw(t, "within"))
				}
			}
			s.Ops = append(s.Ops, op)
		}
		got, err := Parse([]byte(s.String()))
		got.line = nil
		if err != nil || !reflect.DeepEqual(got, s) {
			t.Fatalf("%v: wrote\n%s\nread\n%s", err, s, got)
		}
	})
}
