package agent

import (
	"encoding/json"
	"testing"

	"qnemesis/internal/fuzz"
)

func FuzzConfig(f *testing.F) {
	fuzz.Seed(f, 500,
		[]byte(`{:server "s" :run "r" :node "n1" :logs ["/a/*.log"] :packets true :nodes ["n1" "n2=::1"] :crash-patterns {:bad "\\d"}}`),
		[]byte(`{"server": "s", "run": "r", "node": "n1", "process": "db", "binaries": ["b"], "functions": ["raft.*", "/x/"], "silence": ["a+"]}`),
	)
	f.Add([]byte(`{:server "s" :run "r" :node "n" :process "p" :nodes ["a=::1"] :functions ["/x/"] :binaries ["b"]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var config, handedOver Config
		if config.Read(text) != nil || config.Check() != nil {
			return
		}
		printed, _ := json.Marshal(config)
		if err := handedOver.Read(printed); err != nil || handedOver.Check() != nil {
			t.Fatalf("%s does not survive a handover: %v", printed, err)
		}
	})
}
