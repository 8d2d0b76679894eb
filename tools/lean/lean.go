// Package lean is the program that hooks call as each hook tool. Nearly all of a
// call's time would go into starting portcullis and its libraries, so this program
// only relays the call to the hook's runner. Any call that the runner does not
// serve goes to the portcullis beside it, which also explains whatever is wrong.
package lean

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"portcullis/hooks/toolapi/relay"
	"portcullis/unitstate/build"
)

// Main runs the program, and returns its exit code.
func Main() int {
	if len(os.Args) == 2 && strings.HasSuffix(os.Args[0], build.ToolSuffix) && os.Args[1] == build.StampFlag {
		fmt.Print(build.Stamp())
		return 0
	}
	code, err := forward()
	if errors.Is(err, relay.ErrNotServed) {
		err = fmt.Errorf("cannot run portcullis: %w; install it again", execMain())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "ERROR", err)
		return 1
	}
	return code
}

func forward() (int, error) {
	address := os.Getenv("JUJU_AGENT_SOCKET_ADDRESS")
	if !strings.HasPrefix(address, relay.SocketPrefix) { // A real Juju's agent must not be called.
		return 0, relay.ErrNotServed
	}
	conn, err := relay.Dial(address)
	if err != nil {
		return 0, relay.ErrNotServed
	}
	defer conn.Close()
	return relay.Call{Args: os.Args, Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}.Forward(conn)
}

// execMain replaces this program with the portcullis beside it, and returns only if it cannot.
func execMain() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, ok := strings.CutSuffix(self, build.ToolSuffix)
	if !ok {
		return fmt.Errorf("the name of %s does not end in %q", self, build.ToolSuffix)
	}
	return fmt.Errorf("%s: %w", program, syscall.Exec(program, os.Args, os.Environ()))
}
