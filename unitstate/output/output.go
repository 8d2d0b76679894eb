// Package output queues what the program prints, so that a reader who stops
// reading, such as a pager or a frozen terminal, cannot keep a lock held.
package output

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	// maxBacklog is how much may be queued before WaitForRoom holds its caller back.
	maxBacklog = 16 << 20
	// grace is how long an interrupted program waits for its reader.
	grace = time.Second
)

// Queue passes what is written to it on to a writer, in order, from a goroutine
// of its own. It is safe for concurrent use.
type Queue struct {
	to io.Writer

	mu      sync.Mutex
	chunks  [][]byte
	backlog int           // bytes that were accepted and are not yet written
	written chan struct{} // closed when the backlog next shrinks; nil while there is none
	lost    error
	hurried bool
	stalled chan struct{} // written, as it was when Flush last gave up
}

// Streams returns the queues for standard output and error. If those are one
// file they get one queue, which keeps their lines in order.
func Streams(stdout, stderr io.Writer) (out, errs *Queue) {
	out = &Queue{to: stdout}
	if sameFile(stdout, stderr) {
		return out, out
	}
	return out, &Queue{to: stderr}
}

func sameFile(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Write queues p. It never waits and never fails: see Lost.
func (q *Queue) Write(p []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.chunks, q.backlog = append(q.chunks, append([]byte{}, p...)), q.backlog+len(p)
	if q.written == nil {
		q.written = make(chan struct{})
		go q.drain()
	}
	return len(p), nil
}

func (q *Queue) drain() {
	// A reader that has gone, as with "| head", must not end a change halfway.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)

	q.mu.Lock()
	defer q.mu.Unlock()
	for q.written != nil {
		chunk := q.chunks[0]
		q.chunks[0], q.chunks = nil, q.chunks[1:]
		q.mu.Unlock()
		_, err := q.to.Write(chunk)
		q.mu.Lock()
		if err != nil && !errors.Is(err, syscall.EPIPE) {
			q.lost = err
		}
		q.backlog -= len(chunk)
		close(q.written)
		if q.written = nil; len(q.chunks) > 0 {
			q.written = make(chan struct{})
		}
	}
}

// waitUntil returns true once the backlog is below limit or gone, or false once stop is closed.
func (q *Queue) waitUntil(limit int, stop <-chan struct{}) bool {
	for {
		q.mu.Lock()
		written, done := q.written, q.written == nil || q.backlog < limit
		q.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-written:
		case <-stop:
			return false
		}
	}
}

// WaitForRoom returns when the backlog is small enough to add to, or stop is
// closed. Whoever copies another program's output calls it, to bound the memory used.
func (q *Queue) WaitForRoom(stop <-chan struct{}) { q.waitUntil(maxBacklog, stop) }

// Flush waits until all that is queued has been written, and reports whether it
// has. The caller must hold no lock.
func (q *Queue) Flush() bool {
	q.mu.Lock()
	hurried, stalled := q.hurried, q.written != nil && q.written == q.stalled
	q.mu.Unlock()
	if stalled {
		return false
	}
	stop := make(chan struct{})
	if hurried {
		defer time.AfterFunc(grace, func() { close(stop) }).Stop()
	}
	if q.waitUntil(0, stop) {
		return true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stalled = q.written
	return false
}

// Hurry makes every later Flush give up after a second, or at once if the reader
// has taken nothing since one gave up.
func (q *Queue) Hurry() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hurried = true
}

// WriteNow writes p after all that is queued, and returns the writer's own
// error. The caller must hold no lock.
func (q *Queue) WriteNow(p []byte) error {
	if !q.Flush() {
		return os.ErrDeadlineExceeded
	}
	_, err := q.to.Write(p)
	return err
}

// Lost returns why queued output could not be written, unless its reader had only gone.
func (q *Queue) Lost() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lost
}
