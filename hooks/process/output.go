package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// output carries a program's standard output and error to the caller's. When
// those are one writer it uses one pipe, which keeps their lines in order.
type output []*relay

func newOutput(stdout, stderr io.Writer) (output, error) {
	destinations := []io.Writer{stdout, stderr}
	if stdout == stderr {
		destinations = destinations[:1]
	}
	var out output
	for _, to := range destinations {
		r, w, err := os.Pipe()
		if err != nil {
			out.finish()
			return nil, fmt.Errorf("cannot make a pipe for the output: %w", err)
		}
		link := &relay{r: r, w: w, to: to, ended: make(chan struct{}), done: make(chan struct{})}
		go link.copy()
		out = append(out, link)
	}
	return out, nil
}

func (o output) stdout() *os.File { return o[0].w }
func (o output) stderr() *os.File { return o[len(o)-1].w }

// finish passes on all that was written before the program ended, and no more.
func (o output) finish() {
	for _, link := range o {
		close(link.ended)
		_ = link.w.Close()
		_ = link.r.SetReadDeadline(time.Now())
		<-link.done
		link.drain()
		_ = link.r.Close()
	}
}

type relay struct {
	r, w *os.File
	to   io.Writer
	// ended is closed when the program has ended, and done when copy has.
	ended, done chan struct{}
}

// Write never fails, so the program goes on regardless. If the writer is a queue
// that its reader has let fill up, the program is held back until it ends or its
// time runs out.
func (l *relay) Write(p []byte) (int, error) {
	if queue, ok := l.to.(interface{ WaitForRoom(stop <-chan struct{}) }); ok {
		queue.WaitForRoom(l.ended)
	}
	_, _ = l.to.Write(p)
	return len(p), nil
}

func (l *relay) copy() {
	defer close(l.done)
	_, _ = io.Copy(l, struct{ io.Reader }{l.r}) // until the end, or finish's deadline
}

// drain passes on what is still in the pipe. If a daemon holds its other end, a
// cat is left to read on and discard, since a write to a closed pipe would kill
// the daemon; the cat ends when the daemon does.
func (l *relay) drain() {
	_ = l.r.SetReadDeadline(time.Time{})
	fd := int(l.r.Fd())
	if waiting, err := unix.IoctlGetInt(fd, unix.TIOCINQ); err == nil {
		_, _ = io.CopyN(l, l.r, int64(waiting))
	}
	state := []unix.PollFd{{Fd: int32(fd)}}
	var err error
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Poll(state, 0)
	}
	if state[0].Revents&unix.POLLHUP != 0 || unix.SetNonblock(fd, false) != nil {
		return
	}
	cat := &exec.Cmd{Path: "/bin/cat", Dir: "/", Env: []string{}, Stdin: l.r, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if cat.Start() == nil {
		go func() { _ = cat.Wait() }()
	}
}
