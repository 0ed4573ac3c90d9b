//go:build !linux

package firewall

import "errors"

var errNeedsLinux = errors.New("the firewall needs Linux")

// Firewall can't be opened on this system.
type Firewall struct{}

// Open fails.
func Open() (*Firewall, error) { return nil, errNeedsLinux }

// Cut fails.
func (*Firewall) Cut([]Link) error { return errNeedsLinux }

// Dropped fails.
func (*Firewall) Dropped() (uint64, error) { return 0, errNeedsLinux }

// Close does nothing.
func (*Firewall) Close() error { return nil }
