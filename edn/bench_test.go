package edn

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	olympos "olympos.io/encoding/edn"
)

// registerHistory returns the same ops, as Jepsen's register tests make them, in both formats.
func registerHistory(b *testing.B, ops int) (ednText, jsonText []byte) {
	var history []Value
	for i := range ops {
		line := fmt.Sprintf("{:index %d, :time %d, :type :%s, :process %d, :f :%s, :value [%d [%d %d]]}\n",
			i, 62206651+i*1234567, OpType(i%3), i%10, []string{"read", "write", "cas"}[i/2%3], i/100, i%5, i%4)
		if i%100 == 99 {
			line = fmt.Sprintf(`{:index %d, :time %d, :type :info, :process :nemesis, :f :pause, :value {"n1" :STOP}}`+"\n", i, 62206651+i*1234567)
		}
		v, err := Parse([]byte(line))
		if err != nil {
			b.Fatal(err)
		}
		ednText, history = append(ednText, line...), append(history, v)
	}
	return bytes.Join([][]byte{{'['}, ednText, {']'}}, nil), Vector(history...).appendJSON(nil)
}

func BenchmarkOps(b *testing.B) {
	const ops = 1000
	ednText, jsonText := registerHistory(b, ops)
	type usedFields struct {
		Index, Time    int64
		Type, F        string
		Process, Value json.RawMessage
	}
	for _, c := range []struct {
		name string
		read func() error
	}{
		{"scanner", func() error { _, err := ParseOps(ednText, EDN); return err }},
		{"scanner-json", func() error { _, err := ParseOps(jsonText, JSON); return err }},
		{"olympos-any", func() error { return olympos.Unmarshal(ednText, new(any)) }},
		{"json-any", func() error { return json.Unmarshal(jsonText, new(any)) }},
		{"json-struct", func() error { return json.Unmarshal(jsonText, new([]usedFields)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := c.read(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*ops)/b.Elapsed().Seconds(), "ops/s")
		})
	}
}
