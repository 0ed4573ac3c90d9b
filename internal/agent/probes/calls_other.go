//go:build linux && !amd64

package probes

var fileCalls []fileCall
