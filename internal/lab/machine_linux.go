package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var sshPrograms = []Program{{"sshd", "openssh-server"}, {"ssh", "openssh-client"}, {"sudo", "sudo"}}

// checkMachine says all that the machine lacks, and how to get it.
func checkMachine(config Config) error {
	programs := config.Programs
	if config.SSH {
		programs = slices.Concat(sshPrograms, programs)
	}
	return errors.Join(checkPrivilege(), checkPrograms(programs))
}

func checkPrivilege() error {
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root to make namespaces: run it with sudo")
	}
	_, sets, err := threadCapabilities()
	if err != nil {
		return err
	}
	const needed = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_SETPCAP
	if sets[0].Effective&needed != needed {
		return errors.New("the lab needs CAP_SYS_ADMIN, CAP_NET_ADMIN and CAP_SETPCAP: in a container, run it with --privileged")
	}
	return nil
}

func checkPrograms(programs []Program) error {
	var names, packages []string
	for _, program := range programs {
		if Command(program.Name).Err != nil {
			names, packages = append(names, program.Name), append(packages, program.Package)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("the lab needs %s: apt-get install %s", strings.Join(names, ", "), strings.Join(packages, " "))
}
