package server

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

func TestQuickEventsAgreeWithTheGeneralPath(t *testing.T) {
	usual := rapid.SampledFrom([]string{`:time 5`, `:kind "a\n"`, `:send 0`, `:send "m1"`, `:recv 7`, `:recv 18446744073709551615`})
	odd := rapid.SampledFrom([]string{`:time -5`, `:time 5N`, `:time "5"`, `:kind :a`, `:send nil`, `:recv []`, `"time" 6`, `:other 1/2`})
	quick := 0
	rapid.Check(t, func(t *rapid.T) {
		event := rapid.Map(rapid.SliceOfN(rapid.OneOf(usual, usual, usual, odd), 0, 4), func(entries []string) string {
			return "{" + strings.Join(entries, " ") + "}"
		})
		body := fmt.Appendf(nil, `{:node "n1" :events %v %s}`, rapid.SliceOfN(event, 0, 3).Draw(t, "events"),
			rapid.SampledFrom([]string{":through 9", ":health {:dropped 2}", ":through :x", `"events" [{:time 1}]`}).Draw(t, "rest"))
		if _, _, ok := splitEvents(body); ok {
			quick++
		}
		var got, want nemesis.Events
		err, wantErr := decodeEvents(body, edn.EDN, &got), edn.EDN.Unmarshal(body, &want)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s gives %+v, %v; want %+v, %v", body, got, err, want, wantErr)
		}
	})
	if quick == 0 {
		t.Error("the quick path was never taken")
	}
}
