package edn

import (
	"bytes"
	"os/exec"
	"testing"

	"qnemesis/internal/testneed"
)

// Clojure reads what Marshal prints, as the adapter does, and prints it back.
func TestClojureReadsWhatWeWrite(t *testing.T) {
	const echo = `(require 'clojure.edn)
		(doseq [line (line-seq (java.io.BufferedReader. *in*))]
		  (prn (clojure.edn/read-string {:default tagged-literal} line)))`
	const examples = 500
	// Sets are left out because these would hold repeats.
	generator := forms(clojureAtoms, 2, KindList, KindVector, KindMap)
	var lines []byte
	for seed := range examples {
		text, err := EDN.Marshal(generator.Example(seed))
		if err != nil {
			t.Fatal(err)
		}
		lines = append(append(lines, text...), '\n')
	}
	cmd := exec.CommandContext(t.Context(), testneed.Program(t, "clojure", "clojure"), "-e", echo)
	cmd.Stdin = bytes.NewReader(lines)
	echoed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, echoed[max(0, len(echoed)-500):])
	}
	if all, err := Parse([]byte("[" + string(echoed) + "]")); err != nil || len(all.Items) != examples {
		t.Errorf("we read %d of Clojure's %d forms: %v", len(all.Items), examples, err)
	}
}
