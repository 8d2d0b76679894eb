package output_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"portcullis/unitstate/output"
)

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func catchSIGPIPE(t *testing.T) <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGPIPE)
	t.Cleanup(func() { signal.Stop(signals) })
	return signals
}

func TestWritesDoNotWaitAndArriveInOrder(t *testing.T) {
	r, w := pipe(t)
	stdout, stderr := output.Streams(w, w)
	var want bytes.Buffer
	for i := range 50_000 { // several times what the pipe holds, and nobody is reading yet
		fmt.Fprintln(io.MultiWriter(&want, []*output.Queue{stdout, stderr}[i%2]), i)
	}
	want.WriteString("last")
	go func() {
		if err := stdout.WriteNow([]byte("last")); err != nil {
			t.Error(err)
		}
		_ = w.Close()
	}()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("read %d bytes and %v, want these %d in order", len(got), err, want.Len())
	}
}

func TestAStalledStreamHoldsUpNeitherTheOtherNorAnInterruptedExit(t *testing.T) {
	r, w := io.Pipe() // closing a real one would raise SIGPIPE during the next test
	defer r.Close()
	var errs bytes.Buffer
	stdout, stderr := output.Streams(w, &errs)
	_, _ = stdout.Write(make([]byte, 17<<20))
	fmt.Fprint(stderr, "told")
	if !stderr.Flush() || errs.String() != "told" {
		t.Errorf("standard error has %q", &errs)
	}
	stop := make(chan struct{})
	close(stop)
	stdout.WaitForRoom(stop)
	if stdout.Hurry(); stdout.Flush() {
		t.Error("Flush says that unread output was written")
	}
}

func TestAnInterruptedExitWaitsOnceForAStalledReader(t *testing.T) {
	catchSIGPIPE(t) // the runtime's goroutines for signals must not start inside the bubble
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		queue, _ := output.Streams(w, w)
		fmt.Fprint(queue, "first")
		queue.Hurry()
		began := time.Now()
		if first, second := queue.Flush(), queue.Flush(); first || second || time.Since(began) != time.Second {
			t.Errorf("two flushes for a stalled reader took %s on the fake clock, want both to give up within 1s", time.Since(began))
		}
		go func() { _, _ = io.Copy(io.Discard, r) }()
		defer w.Close()
		synctest.Wait()
		if fmt.Fprint(queue, "last"); !queue.Flush() {
			t.Error("Flush gave up on a reader that has come back")
		}
	})
}

func TestOnlyAReaderThatLeftLosesOutputQuietly(t *testing.T) {
	r, w := pipe(t)
	_ = r.Close()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	stdout, stderr := output.Streams(w, full)
	raised := catchSIGPIPE(t)
	fmt.Fprint(io.MultiWriter(stdout, stderr), "text")
	<-raised // if it reached another test's bubble, the runtime would crash
	stdout.Flush()
	stderr.Flush()
	if _, failed := errors.AsType[*os.PathError](stderr.Lost()); !failed || stdout.Lost() != nil {
		t.Errorf("a closed pipe gave %v, and a full disk %v", stdout.Lost(), stderr.Lost())
	}
}
