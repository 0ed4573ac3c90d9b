package logs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"qnemesis/internal/agent/observe"
)

const (
	scanInterval = 100 * time.Millisecond
	// readPause gathers a busy log's writes into fewer reads.
	readPause = 2 * time.Millisecond
	// rotatedGrace is how long a renamed or deleted file may stay quiet before it is closed.
	rotatedGrace = 10 * time.Second
	maxKinds     = 400
	// maxListedBinaries leaves room for other problems.
	maxListedBinaries = 8
)

// LaunchWords are in the line that Jepsen's start-daemon! adds to a log, even if the system is already running.
// That line is no event of the system's, and has its arguments and environment, which can be secret.
const LaunchWords = " Jepsen starting "

// Inspector sees each line first, and returns true to keep it from becoming an event.
type Inspector func(at time.Duration, line string) (claimed bool)

// Follower reports an event for each line added to some files. They may be
// missing at first, and be rotated, truncated or deleted at any time.
type Follower struct {
	globs   []string
	miner   Miner
	kinds   *observe.Kinds
	inspect Inspector
	sink    observe.Sink
	watcher *fsnotify.Watcher // nil if refused

	mu      sync.Mutex
	files   []*file
	scratch []byte
	// binaries are the paths that have been reported for not being text.
	binaries []string
}

// CheckGlob says what is wrong with a path or glob.
func CheckGlob(glob string) error {
	if _, err := filepath.Match(glob, ""); err != nil {
		return fmt.Errorf("log %q: %w", glob, err)
	}
	return nil
}

// Follow starts at the present end of the files that match globs.
func Follow(globs []string, miner Miner, inspect Inspector, sink observe.Sink) *Follower {
	f := &Follower{
		globs: globs, miner: miner, inspect: inspect, sink: sink,
		kinds: observe.NewKinds("log:", maxKinds, sink), scratch: make([]byte, 64<<10),
	}
	var err error
	if f.watcher, err = fsnotify.NewWatcher(); err != nil {
		f.cannotWatch(err)
	}
	f.scan(true)
	return f
}

func (f *Follower) cannotWatch(err error) {
	f.sink.Problem("logs: lines are seen up to %v late, because files can't be watched: %v", scanInterval, err)
}

// Run follows the files until ctx ends, and then reads what is left.
func (f *Follower) Run(ctx context.Context) {
	var written <-chan fsnotify.Event
	var overflowed <-chan error
	if f.watcher != nil {
		defer f.watcher.Close()
		written, overflowed = f.watcher.Events, f.watcher.Errors
	}
	tick := time.NewTimer(observe.UntilTick(scanInterval))
	defer tick.Stop()
	for {
		select {
		case <-written:
			f.read()
			time.Sleep(readPause)
		case <-overflowed:
		case <-tick.C:
			f.CatchUp()
			tick.Reset(observe.UntilTick(scanInterval))
		case <-ctx.Done():
			f.CatchUp()
			f.closeWhere(func(*file) bool { return true })
			return
		}
	}
}

// CatchUp returns once the lines written so far have been reported.
func (f *Follower) CatchUp() {
	f.scan(false)
	f.read()
	f.closeWhere(func(open *file) bool { return time.Since(open.lastUsed) > rotatedGrace })
}

// Missing lists the globs that match no file.
func (f *Follower) Missing() (missing []string) {
	for _, glob := range f.globs {
		if paths, _ := filepath.Glob(glob); len(paths) == 0 {
			missing = append(missing, "logs: there is no "+glob)
		}
	}
	return missing
}

func (f *Follower) scan(skipExisting bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, glob := range f.globs {
		paths, _ := filepath.Glob(glob) // see CheckGlob
		for _, path := range paths {
			if err := f.track(path, skipExisting); err != nil && !errors.Is(err, fs.ErrNotExist) {
				f.sink.Problem("logs: %v", err)
			}
		}
	}
}

// track goes by the file's identity, so that a renamed file is not read twice.
func (f *Follower) track(path string, skipExisting bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	for _, open := range f.files {
		if os.SameFile(open.identity, info) {
			open.lastUsed = time.Now()
			return nil
		}
	}
	opened, err := openFile(path, skipExisting)
	if err != nil {
		return err
	}
	opened.lastUsed = time.Now()
	f.files = append(f.files, opened)
	if f.watcher != nil {
		_ = f.watcher.Remove(path) // the file that had this name before, if any
		if err := f.watcher.Add(path); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fsnotify.ErrClosed) {
			f.cannotWatch(err)
		}
	}
	return nil
}

func (f *Follower) read() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, open := range f.files {
		if err := open.read(f.scratch, f.reporter(open)); err != nil {
			f.sink.Problem("logs: %v", err)
		}
		if open.binary && f.noteBinary(open, "is binary, and is not followed") && f.watcher != nil {
			_ = f.watcher.Remove(open.Name()) // at worst its writes wake the agent
		}
	}
}

func (f *Follower) noteBinary(open *file, problem string) (isNew bool) {
	switch {
	case slices.Contains(f.binaries, open.Name()):
		return false
	case len(f.binaries) >= maxListedBinaries:
		f.sink.Problem("logs: over %d files are binary; the rest are not listed", maxListedBinaries)
		return false
	}
	f.binaries = append(f.binaries, open.Name())
	f.sink.Problem("logs: %s %s", open.Name(), problem)
	return true
}

func (f *Follower) closeWhere(finished func(*file) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = slices.DeleteFunc(f.files, func(open *file) bool {
		if !finished(open) {
			return false
		}
		open.flush(f.reporter(open))
		open.Close()
		return true
	})
}

// reporter has every line of a log inspected, since a crash may follow a dump of raw bytes.
func (f *Follower) reporter(open *file) func(line string) {
	return func(line string) {
		at := observe.Now()
		if strings.Contains(line, LaunchWords) || f.inspect(at, line) {
			return
		}
		if open.noisy {
			f.noteBinary(open, "has stretches of binary data, which give no events")
		} else if template := f.miner.Template(line); template != "" {
			f.sink.Event(observe.Event{At: at, Kind: f.kinds.Of(template)})
		}
	}
}
