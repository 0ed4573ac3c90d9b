package adapter_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

func TestPublicNemeses(t *testing.T) {
	for name, repository := range map[string]string{"tikv": "tikv/jepsen-test", "scylla": "scylladb/jepsen"} {
		t.Run(name, func(t *testing.T) {
			variable := strings.ToUpper(name) + "_JEPSEN"
			checkout := os.Getenv(variable)
			if checkout == "" {
				t.Skipf("needs a checkout of github.com/%s: set %s to its absolute path", repository, variable)
			}
			classpath := []string{testneed.Repo("adapter", "testdata", "stand-ins"), filepath.Join(checkout, "src"), testneed.Jepsen(t)}
			t.Setenv("JEPSEN_CLASSPATH", strings.Join(classpath, string(filepath.ListSeparator)))
			pass(t, cases(t, "qnemesis.public."+name+"-test"))
		})
	}
}
