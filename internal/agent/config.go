package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"qnemesis/edn"
	"qnemesis/internal/agent/crashes"
	"qnemesis/internal/agent/logs"
	"qnemesis/internal/agent/socket"
	"qnemesis/internal/agent/symbols"
)

// Config says where an agent reports, and what it observes. But for Files, Functions and FindProcess, a source whose fields are empty is off.
type Config struct {
	Server string `json:"server"`
	Token  string `json:"token,omitempty"`
	Run    string `json:"run"`
	Node   string `json:"node"`
	// Nodes are all the test's nodes, each as NAME or NAME=ADDRESS.
	Nodes []string `json:"nodes,omitempty"`

	// Logs are paths or globs.
	Logs    []string `json:"logs,omitempty"`
	Packets bool     `json:"packets,omitempty"`
	// Files is the file operations of the database's program. They are on unless it is false.
	Files *bool `json:"files,omitempty"`
	// Socket is the path of a Unix socket, or a loopback address and port.
	Socket string `json:"socket,omitempty"`

	// Binaries are the executables and libraries in which to find Functions and Annotations.
	// By default they are the database's own.
	Binaries []string `json:"binaries,omitempty"`
	// Functions are patterns, or the words auto and none. With nil, and no Annotations, it is auto.
	Functions   []string `json:"functions,omitzero"`
	Annotations bool     `json:"annotations,omitempty"`
	Sources     string   `json:"sources,omitempty"`
	MaxRate     int      `json:"max-rate,omitempty"`

	// Process is the name or absolute path of the program whose deaths are reported.
	Process string `json:"process,omitempty"`
	// FindProcess has the agent work that out from Logs and Nodes. It is on unless it is false, or Process is given.
	FindProcess   *bool             `json:"find-process,omitempty"`
	CrashPatterns map[string]string `json:"crash-patterns,omitempty"`
	Silence       []string          `json:"silence,omitempty"`
}

func unlessFalse(setting *bool) bool { return setting == nil || *setting }

func (c *Config) findsProcess() bool {
	return c.Process == "" && unlessFalse(c.FindProcess) && len(c.Logs)+len(c.Nodes) > 0
}

func (c *Config) hasProcess() bool { return c.Process != "" || c.findsProcess() }

// Read sets the fields that an EDN or JSON map names.
func (c *Config) Read(text []byte) error {
	if !json.Valid(text) {
		form, err := edn.Parse(text)
		if err != nil {
			return err
		}
		if text, err = form.MarshalJSON(); err != nil {
			return err
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(c); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// Query is what the config asks to be found in each binary.
func (c *Config) Query() (symbols.Query, error) {
	isWord := func(text string) bool { return text == "auto" || text == "none" }
	patterns, err := symbols.Compile(slices.DeleteFunc(slices.Clone(c.Functions), isWord))
	auto := slices.Contains(c.Functions, "auto") || c.Functions == nil && !c.Annotations
	return symbols.Query{Patterns: patterns, Auto: auto, Annotations: c.Annotations, Sources: c.Sources}, err
}

// Check says what is wrong with the config, as far as can be told without using it.
func (c *Config) Check() error {
	var wrong []error
	require := func(ok bool, complaint string) {
		if !ok {
			wrong = append(wrong, errors.New(complaint))
		}
	}
	query, badPattern := c.Query()
	// Functions that are only the default are no reason to run.
	probing := !query.IsEmpty() && (c.Functions != nil || c.Annotations || len(c.Binaries) > 0)
	require(c.Server != "" && c.Run != "" && c.Node != "", "the agent needs a server, a run and a node")
	require(len(c.Logs) > 0 || c.Packets || probing || c.Socket != "" || c.Process != "",
		"there is nothing to observe: give logs, packets, functions, a socket or a process")
	require(!probing || len(c.Binaries) > 0 || c.hasProcess(), "functions and annotations need a binary to look in, or a process")
	require(!c.Packets || len(c.Nodes) > 0, "packets need the list of nodes")
	require(len(c.CrashPatterns) == 0 || len(c.Logs) > 0, "crash patterns need logs to look in")
	require(c.MaxRate >= 0, "max-rate can't be negative")
	require(!strings.Contains(c.Process, "/") || c.Process[0] == '/', "the process must be a name or an absolute path")
	for _, node := range c.Nodes {
		if _, address, given := strings.Cut(node, "="); given {
			if _, err := netip.ParseAddr(address); err != nil {
				wrong = append(wrong, fmt.Errorf("node %s: %q is not an IP address", node, address))
			}
		}
	}
	for _, glob := range c.Logs {
		wrong = append(wrong, logs.CheckGlob(glob))
	}
	if c.Socket != "" {
		wrong = append(wrong, socket.CheckAddress(c.Socket))
	}
	_, badRule := crashes.NewRules(c.CrashPatterns, c.Silence)
	return errors.Join(append(wrong, badPattern, badRule)...)
}
