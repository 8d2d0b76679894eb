// Command demo shows Portcullis at its main job, with no root and no other
// program: "make demo" runs it. Everything happens in a scratch folder and in
// namespaces of its own, and it fails if anything is not as it says.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// roleVariable tells a copy of the demo that it is inside the namespaces, and what for.
const roleVariable = "PORTCULLIS_DEMO_ROLE"

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: demo PORTCULLIS EXAMPLES")
		os.Exit(2)
	}
	err := run(os.Args[1], os.Args[2])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1)) // The copy has said why.
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "ERROR", err)
		os.Exit(1)
	}
}

func run(binary, examples string) error {
	switch os.Getenv(roleVariable) {
	case "try":
		_, err := newNetwork()
		return err
	case "show":
		network, err := newNetwork()
		if err != nil {
			return err
		}
		return show(binary, examples, network)
	}
	// Some systems refuse the namespaces, and Ubuntu grants them but with no powers inside.
	if inNamespaces("try").Run() != nil {
		return show(binary, examples, nil)
	}
	demo := inNamespaces("show")
	demo.Stdout, demo.Stderr = os.Stdout, os.Stderr
	return demo.Run()
}

// inNamespaces returns this program again, as the root of a new user namespace
// and away from the machine's network.
func inNamespaces(role string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return cmd
}
