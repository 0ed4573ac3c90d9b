package goapi

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"qnemesis/internal/contract"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	// Importing the packages keeps Go from reusing a pass after they change.
	_ "qnemesis/server"
)

const module = "qnemesis"

// compiled imports packages as the compiler left them in Go's build cache.
func compiled(t *testing.T) types.Importer {
	exports := map[string]string{}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			var complaints strings.Builder
			list := exec.CommandContext(t.Context(), testneed.Program(t, "go", "golang"), "list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}", path)
			list.Stderr = &complaints
			output, err := list.Output()
			if err != nil {
				return nil, fmt.Errorf("%w: %s", err, &complaints)
			}
			for line := range strings.Lines(string(output)) {
				imported, file, _ := strings.Cut(strings.TrimSpace(line), " ")
				exports[imported] = file
			}
		}
		return os.Open(exports[path])
	})
}

func TestContractOfGo(t *testing.T) {
	packages, released := compiled(t), Listings{}
	var public []*types.Package
	for _, name := range []string{"edn", "learner", "timeline", "nemesis", "server"} {
		public = append(public, must.Get(packages.Import(module+"/"+name)))
		released[module+"/"+name] = contract.Released(name + ".txt")
	}
	today := List(module, public)
	for _, pkg := range public {
		contract.Keep(t, pkg.Name()+".txt", today[pkg.Path()], func(_, _ string) []string {
			breaks, err := Breaks(pkg.Path(), released, today, packages)
			if err != nil {
				t.Fatal(err)
			}
			return breaks
		})
	}
}
