package agent

import (
	"testing"

	"qnemesis/internal/fuzz"
)

func FuzzMutatedConfig(f *testing.F) {
	fuzz.Seed(f, 500,
		[]byte(`{:server "s" :run "r" :node "n1" :logs ["/a/*.log"] :packets true :nodes ["n1" "n2=::1"] :crash-patterns {:bad "\\d"}}`),
		[]byte(`{"server": "s", "run": "r", "node": "n1", "process": "db", "binaries": ["b"], "functions": ["raft.*", "/x/"], "silence": ["a+"]}`),
	)
	FuzzConfig(f)
}
