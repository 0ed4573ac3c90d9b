package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"qnemesis/adapter"
)

func adapterCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "adapter FOLDER",
		Short: "Write out the Clojure adapter, for a Jepsen project to use",
		Long: `Write the adapter that matches this binary into a folder, and print the lines
that add it to a Leiningen or deps.edn project.`,
		Example: `  qnemesis adapter vendor/qnemesis
  qnemesis adapter vendor/qnemesis --force    # after an upgrade`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder := args[0]
			if err := writeAdapter(folder, force); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), `The adapter is in %s. Add it to your test's project:
  project.clj   :source-paths ["src" %q]
  deps.edn      qnemesis/adapter {:local/root %[1]q}
Then run the test unedited, with your own main in place of my.main:
  lein run -m qnemesis.launch my.main test
Or wrap it: (qnemesis.jepsen/wrap-test (my-test opts))
`, folder, filepath.ToSlash(filepath.Join(folder, "src")))
			return err
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace files that differ from this binary's")
	return cmd
}

// writeAdapter checks every file before it writes any, since the folder may be the user's own project.
func writeAdapter(folder string, force bool) error {
	stale := map[string][]byte{}
	err := fs.WalkDir(adapter.Project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		want, err := adapter.Project.ReadFile(name)
		if err != nil {
			return err
		}
		path := filepath.Join(folder, name)
		have, err := os.ReadFile(path)
		switch {
		case err == nil && bytes.Equal(have, want):
			return nil
		case err == nil && !force:
			return fmt.Errorf("%s exists and differs: name an empty folder, or add --force to replace it", path)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		}
		stale[path] = want
		return nil
	})
	if err != nil {
		return err
	}
	for path, text := range stale {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			return err
		}
	}
	return nil
}
