// Command stopwatch times programs inside a lab machine, so that entering the
// machine is no part of a figure. Each line of its input is a command, with tabs
// between the words. It answers each with the nanoseconds from fork to exit, or
// ends at the first that fails, with what that one printed.
package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		took, err := run(strings.Split(lines.Text(), "\t"))
		if err != nil {
			fmt.Fprintf(os.Stderr, "%q: %v\n", lines.Text(), err)
			os.Exit(1)
		}
		fmt.Println(took.Nanoseconds())
	}
}

// run does without os/exec and pipes, whose cost on both sides would flatter a ratio.
func run(args []string) (time.Duration, error) {
	path, err := exec.LookPath(args[0])
	if err != nil {
		return 0, err
	}
	output, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(output)
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{uintptr(output), uintptr(output), uintptr(output)}}

	var status syscall.WaitStatus
	start := time.Now()
	pid, err := syscall.ForkExec(path, args, attr)
	if err == nil {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	took := time.Since(start)
	if err == nil && status != 0 {
		printed, _ := os.ReadFile(fmt.Sprint("/proc/self/fd/", output)) // the status is the failure
		err = fmt.Errorf("exit status %d\n%s", status.ExitStatus(), printed)
	}
	return took, err
}
