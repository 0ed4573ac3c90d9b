//go:build !linux

package wrapped

import "os/exec"

// Only Linux can adopt orphans, so elsewhere a process that leaves the command's group outlives it.
func adoptOrphans(*exec.Cmd) error { return nil }

func killOrphans() {}
