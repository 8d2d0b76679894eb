package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Call is a system call by which portcullis is about to change something.
type Call struct {
	// Verb is create, mkdir, link, rename, remove, chmod, sync, lock, connect or send.
	Verb string
	// Path is what it acts on, as the machine names it: for a rename, the new name.
	Path string
	// Data is how a write to a socket begins. Such a write is a send.
	Data string
	// Command is the first portcullis process. The caller is that one, or a tool of its hook.
	Command *os.Process
}

func (c Call) String() string { return c.Verb + " " + c.Path }

// A trap says which arguments of a system call are its descriptor and its path.
type trap struct {
	verb     string
	fd, path int
}

const noPath = -1

func traps() map[int32]trap {
	return map[int32]trap{
		unix.SYS_OPENAT: {"create", 0, 1}, unix.SYS_MKDIRAT: {"mkdir", 0, 1}, unix.SYS_SYMLINKAT: {"link", 1, 2},
		unix.SYS_RENAMEAT: {"rename", 2, 3}, unix.SYS_RENAMEAT2: {"rename", 2, 3}, unix.SYS_UNLINKAT: {"remove", 0, 1},
		unix.SYS_FCHMOD: {"chmod", 0, noPath}, unix.SYS_FSYNC: {"sync", 0, noPath}, unix.SYS_FLOCK: {"lock", 0, noPath},
		unix.SYS_CONNECT: {"connect", 0, noPath}, unix.SYS_SENDTO: {"send", 0, noPath}, unix.SYS_SENDMSG: {"send", 0, noPath},
		unix.SYS_WRITE: {"send", 0, noPath},
	}
}

// The kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notice struct {
		id        uint64
		thread, _ uint32
		number, _ int32
		_         uint64
		args      [6]uint64
	}
	answer struct {
		id    uint64
		_     int64
		_     int32
		flags uint32
	}
)

// Intercept is Try, except that portcullis stands still before each Call until
// before returns, and then makes the real call. So a test can kill it, fill its
// disk or look at the machine at an exact step of its work. Intercept returns
// when every process that the command started has ended.
func (m *Machine) Intercept(before func(Call), args ...string) Output {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := m.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	started, ended := make(chan error, 1), make(chan error, 1)
	listener, err := startFiltered(cmd, started)
	check(m.t, err)
	defer func() { _ = unix.Close(listener) }()
	go func() {
		err := <-started
		if err == nil {
			_ = cmd.Wait() // The exit status says it all.
		}
		ended <- err
	}()

	var command *os.Process
	for ctx.Err() == nil {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, _ = unix.Poll(ready, 1000) // An interrupted poll reports nothing.
		if ready[0].Revents&unix.POLLHUP != 0 {
			break
		}
		var n notice
		// Each request fails if the caller has been killed meanwhile.
		if ready[0].Revents&unix.POLLIN == 0 || ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n) != nil {
			continue
		}
		if call, ours := n.call(); ours {
			if command == nil {
				command, err = n.process()
				check(m.t, err)
			}
			call.Command = command
			before(call)
		}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &answer{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
	}
	check(m.t, <-ended)
	return Output{args, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func ioctl[T any](fd int, request uintptr, arg *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// startFiltered returns the listener of a seccomp filter, under which it starts cmd
// and sends the outcome to started. Starting may itself make calls that wait for
// an answer. A filter cannot be taken off, so the thread that passes it on is then let die.
func startFiltered(cmd *exec.Cmd, started chan<- error) (listener int, err error) {
	done := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // The first thread never dies.
			defer close(done)
			defer runtime.UnlockOSThread()
			listener, err = startFiltered(cmd, started)
			return
		}
		code := filter()
		program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
			unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, uintptr(unsafe.Pointer(&program)))
		if listener = int(fd); errno != 0 {
			err = fmt.Errorf("cannot intercept system calls, which takes Linux 5.19: %w", errno)
		}
		if close(done); errno == 0 {
			started <- cmd.Start()
		}
	}()
	<-done
	return listener, err
}

// filter reports the traps, but of the opens only those that may create a file.
// It passes writes of 8 bytes: with one, Go's runtime wakes its poller, at moments
// when it could never run the goroutine that answers.
func filter() []unix.SockFilter {
	const numberAt, thirdArgumentAt = 0, 32
	const load, ifEqual, ifSet = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	code := []unix.SockFilter{
		{Code: load, K: numberAt}, {Code: ifEqual, K: unix.SYS_OPENAT, Jf: 3},
		{Code: load, K: thirdArgumentAt}, {Code: ifSet, K: unix.O_CREAT, Jt: 1}, allow,
		{Code: load, K: numberAt}, {Code: ifEqual, K: unix.SYS_WRITE, Jf: 3},
		{Code: load, K: thirdArgumentAt}, {Code: ifEqual, K: 8, Jf: 1}, allow,
		{Code: load, K: numberAt},
	}
	for number := range traps() {
		code = append(code, unix.SockFilter{Code: ifEqual, K: uint32(number), Jf: 1}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	return append(code, allow)
}

func (n notice) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", n.thread, name) }

// call describes the call, and reports whether it is a Call.
func (n notice) call() (Call, bool) {
	if program, _ := os.Readlink(n.proc("exe")); filepath.Base(program) != "portcullis" {
		return Call{}, false
	}
	trap := traps()[n.number]
	path, _ := os.Readlink(n.proc(fmt.Sprint("fd/", int32(n.args[trap.fd])))) // There is none beside an absolute path.
	if n.number == unix.SYS_WRITE {
		return Call{Verb: trap.verb, Path: path, Data: string(n.memory(n.args[1], n.args[2]))}, strings.HasPrefix(path, "socket:")
	}
	if trap.path != noPath {
		name := unix.ByteSliceToString(n.memory(n.args[trap.path], unix.PathMax))
		if path = filepath.Join(path, name); filepath.IsAbs(name) {
			path = name
		}
	}
	if n.number == unix.SYS_SYMLINKAT { // Each hook tries to link every tool, which changes nothing where the link is there.
		if _, err := os.Lstat(n.proc("root") + path); err == nil {
			return Call{}, false
		}
	}
	return Call{Verb: trap.verb, Path: path}, true
}

// memory reads the start of a buffer of the caller's.
func (n notice) memory(address, size uint64) []byte {
	memory, err := os.Open(n.proc("mem"))
	if err != nil {
		return nil
	}
	defer memory.Close()
	buffer := make([]byte, min(size, 1024))
	_, _ = memory.ReadAt(buffer, int64(address)) // It may end before the buffer does.
	return buffer
}

// process returns the process whose thread makes the call.
func (n notice) process() (*os.Process, error) {
	status, readErr := os.ReadFile(n.proc("status"))
	_, rest, _ := strings.Cut(string(status), "\nTgid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	pid, err := strconv.Atoi(number)
	if err != nil {
		return nil, errors.Join(readErr, err)
	}
	return os.FindProcess(pid)
}
