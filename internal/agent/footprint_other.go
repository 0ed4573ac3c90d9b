//go:build !linux

package agent

func unmapUsedCode() {}
