package server

import (
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/store"
)

func TestAJournalWithAFieldGivenTwiceStillOpens(t *testing.T) {
	for format, body := range map[edn.Format]string{
		edn.EDN:  `{:time 1, :offers [{:f :a, :f :b, :value 1/3}], :TIME 2}`,
		edn.JSON: `{"time": 1, "offers": [{"f": "a", "f": "b"}], "TIME": 2}`,
	} {
		raw := store.Input{Kind: store.Next, Format: format, Body: []byte(body)}
		if _, err := decode(raw); err == nil {
			t.Errorf("%s was accepted as a request", body)
		}
		if in, err := decodeStored(raw); err != nil || in.request.Time != 2 || in.request.Offers[0].F.Name() != "b" {
			t.Errorf("%s: got %+v, %v", body, in, err)
		}
	}
}
