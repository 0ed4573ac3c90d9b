package store

import "path/filepath"

// Folder is the data folder, as an absolute path.
func (s *Store) Folder() string { return filepath.Dir(s.path) }

// SpecFile has a built-in target's settings, in a run's folder.
const SpecFile = "run.json"

// RunFolder is where a run keeps its files, within a data folder.
func RunFolder(data, run string) string { return filepath.Join(data, "runs", filepath.Base(run)) }
