package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"
)

// The names under which the executable acts as one of the lab's helpers.
const (
	initRole    = "lab-init"
	controlRole = "lab-control"
)

const thisExecutable = "/proc/self/exe"

func init() {
	switch os.Args[0] {
	case initRole:
		fmt.Println(runInit())
		os.Exit(1)
	case controlRole:
		os.Exit(superviseControl())
	}
}

type labState struct {
	network *network
	keys    *sshKeys
	power   power
}

// Start makes a lab, and returns when its hosts are ready. The context bounds
// only the start: the lab lasts until Close, or until this process ends.
func Start(ctx context.Context, config Config) (*Lab, error) {
	if config.Nodes < 1 || config.Nodes > MaxNodes {
		return nil, fmt.Errorf("a lab has 1 to %d nodes, not %d", MaxNodes, config.Nodes)
	}
	if err := checkMachine(config); err != nil {
		return nil, err
	}
	network, err := newNetwork()
	if err != nil {
		return nil, err
	}
	l := &Lab{ControlAddr: network.controlAddr(), labState: labState{network: network}}
	for i, name := range Names(config.Nodes) {
		l.Hosts = append(l.Hosts, &Host{Name: name, Addr: network.hostAddr(i + 1)})
	}
	if err := l.boot(ctx, config); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) boot(ctx context.Context, config Config) (err error) {
	spec := hostSpec{HostsFile: "127.0.0.1 localhost\n::1 ip6-localhost\n" + l.hostsFile(), WithoutOverlay: config.withoutOverlay}
	if config.SSH {
		if l.keys, err = newSSHKeys(); err != nil {
			return err
		}
		spec.SSHFiles = l.keys.serverFiles()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, host := range l.Hosts {
		group.Go(func() error {
			if err := host.boot(ctx, l.network, spec); err != nil {
				return fmt.Errorf("start host %s: %w", host.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (l *Lab) hostsFile() string {
	var file strings.Builder
	fmt.Fprintf(&file, "%s control\n", l.ControlAddr)
	for _, host := range l.Hosts {
		fmt.Fprintf(&file, "%s %s\n", host.Addr, host.Name)
	}
	return file.String()
}

// Close kills everything in the hosts, discards their files and removes the
// network. Stop talking to the hosts first: their addresses are no longer the
// lab's afterwards. It may be called more than once.
func (l *Lab) Close() error {
	l.power.close()
	var group errgroup.Group
	for _, host := range l.Hosts {
		group.Go(host.halt)
	}
	return errors.Join(group.Wait(), l.network.close())
}
