package analyze

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// files are the parts of a saved run. Only the history is sure to be there.
type files struct {
	name                       string
	history                    history
	folder, jepsenLog, results string
	// nodeLogs lists the logs below each of the folder's subfolders that has any.
	nodeLogs map[string][]string
	spooled  bool
}

var (
	historyNames = []string{"history.edn", "history.json", "history.jsonl", "history.txt", "jepsen.log"}
	logName      = regexp.MustCompile(`(?i)(^|[.-])(log|out|err|stdout|stderr)([.-]\d+)?(\.gz)?$`)
	// checkerFolders are what Jepsen's checkers write beside the nodes' folders.
	checkerFolders = []string{"independent", "elle"}
)

func locate(ctx context.Context, options Options) (files, error) {
	path := options.Path
	if path == "-" {
		return spool(ctx, "standard input", options.Stdin)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return files{}, err
	case info.IsDir():
		return locateInFolder(path)
	case strings.HasSuffix(strings.TrimSuffix(path, ".gz"), "results.edn"):
		return files{}, fmt.Errorf("%s is a checker's results, not a history: name the history, and add --results %[1]s", path)
	case info.Mode().IsRegular():
		return files{name: filepath.Base(path), history: history{name: path, path: path}}, nil
	}
	pipe, err := os.Open(path)
	if err != nil {
		return files{}, err
	}
	defer pipe.Close()
	return spool(ctx, path, pipe)
}

// spool copies what can be read only once to a temporary file.
func spool(ctx context.Context, name string, source io.Reader) (files, error) {
	file, err := os.CreateTemp("", "qnemesis-history-")
	if err != nil {
		return files{}, err
	}
	defer file.Close()
	f := files{name: name, history: history{name: name, path: file.Name()}, spooled: true}
	copied := make(chan error, 1)
	// A read from a terminal can't be interrupted.
	go func() {
		_, err := io.Copy(file, source)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		f.close()
		return files{}, fmt.Errorf("reading %s: %w", name, err)
	}
	return f, nil
}

func (f files) close() {
	if f.spooled {
		_ = os.Remove(f.history.path)
	}
}

func locateInFolder(given string) (files, error) {
	folder := given
	if latest := filepath.Join(given, "latest"); findFile(given, historyNames...) == "" && findFile(latest, historyNames...) != "" {
		folder = latest
	}
	path := findFile(folder, historyNames...)
	if path == "" {
		return files{}, fmt.Errorf("%s has no history: looked for %s, plain or gzipped", given, strings.Join(historyNames, ", "))
	}
	f := files{history: history{name: path, path: path}, jepsenLog: findFile(folder, "jepsen.log"), results: findFile(folder, "results.edn")}
	var err error
	if f.folder, err = filepath.EvalSymlinks(folder); err == nil {
		f.folder, err = filepath.Abs(f.folder)
	}
	if err != nil {
		return files{}, err
	}
	// Jepsen names the folder by the time, and its parent by the test.
	f.name = filepath.Base(filepath.Dir(f.folder)) + " " + filepath.Base(f.folder)
	f.nodeLogs, err = findNodeLogs(f.folder)
	return f, err
}

func findFile(folder string, names ...string) string {
	for _, name := range names {
		for _, path := range []string{filepath.Join(folder, name), filepath.Join(folder, name+".gz")} {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				return path
			}
		}
	}
	return ""
}

func findNodeLogs(folder string) (map[string][]string, error) {
	logs := map[string][]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		node, _, below := strings.Cut(path, "/")
		switch {
		case err != nil:
			return fmt.Errorf("in %s: %w", folder, err)
		case entry.IsDir() && slices.Contains(checkerFolders, path):
			return fs.SkipDir
		case below && entry.Type().IsRegular() && logName.MatchString(entry.Name()):
			logs[node] = append(logs[node], filepath.Join(folder, path))
		}
		return nil
	})
	return logs, err
}
