package server

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

func TestQuickEventsAgreeWithTheGeneralPath(t *testing.T) {
	message := rapid.OneOf(rapid.Just(nemesis.MessageID(0)), rapid.Map(rapid.Uint64(), func(n uint64) nemesis.MessageID { return nemesis.MessageID(n) }))
	event := rapid.Custom(func(t *rapid.T) nemesis.Event {
		return nemesis.Event{
			Time: time.Duration(rapid.Int64Min(0).Draw(t, "time")), Kind: rapid.String().Draw(t, "kind"), Send: message.Draw(t, "send"), Recv: message.Draw(t, "recv"),
		}
	})
	oddities := []string{
		"", "0", "-", "N", ".5", "/2", `"`, `\`, "\xff", "\n", ";", "#_", "}", "]", "{", " nil ", "99999999999999999999", ` :time 5 `, ` :send "m1" `, ` :recv 007 `,
		` :other 1 `, ` :events nil `, ` :events [] `, ` "events" [] `, ` :EVENTS [{:time 1}] `, ` :through :x `, ` :health {:dropped 2} `,
	}
	rapid.Check(t, func(t *rapid.T) {
		health := rapid.SampledFrom([]*nemesis.Health{nil, {Dropped: 3}, {Watching: []string{"exits", "stops"}}}).Draw(t, "health")
		printed := must.Get(edn.EDN.Marshal(nemesis.Events{Node: "n1", Through: 9, Sender: "a", Events: rapid.SliceOfN(event, 1, 2).Draw(t, "events"), Health: health}))
		if _, rest, ok := splitEvents(printed); !ok || rest != nil {
			t.Fatalf("%s doesn't take the quick path", printed)
		}
		oddity := rapid.SampledFrom(oddities).Draw(t, "oddity")
		const stride = 16
		for at := rapid.IntRange(0, stride-1).Draw(t, "offset"); at < len(printed); at += stride {
			for cut := range 2 {
				body := slices.Concat(printed[:at], []byte(oddity), printed[at+cut:])
				var got, want nemesis.Events
				err, wantErr := decodeEvents(body, edn.EDN, &got), edn.EDN.Unmarshal(body, &want)
				if fmt.Sprint(err) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) {
					t.Fatalf("%s gives %+v, %v; want %+v, %v", body, got, err, want, wantErr)
				}
			}
		}
	})
}
