//go:build !linux

package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
)

var errNeedsLinux = errors.New("the lab needs Linux: its hosts are Linux namespaces")

type (
	hostState struct{}
	labState  struct{}
)

// Start fails: the lab needs Linux.
func Start(context.Context, Config) (*Lab, error) { return nil, errNeedsLinux }

// Close does nothing.
func (*Lab) Close() error { return nil }

// RunControl fails: the lab needs Linux.
func (*Lab) RunControl(Control) (int, error) { return 0, errNeedsLinux }

// CatchSignals catches nothing.
func CatchSignals() (signals <-chan os.Signal, stop func()) { return nil, func() {} }

// Start fails: the lab needs Linux.
func (*Host) Start(*exec.Cmd) (*Process, error) { return nil, errNeedsLinux }

// Path returns no path.
func (*Host) Path(string) string { return "" }
