package store

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"portcullis/unitstate/disk"
)

const (
	locksDir = "locks"
	// CommitLock is held for one read, edit and rename of the state.
	CommitLock = "commit"
	// TimerCommand must write nothing when it has nothing to do, so LockAs does not write its name.
	TimerCommand = "update-status"
	// patience is how long a lock may keep its caller waiting in silence.
	patience = time.Second
)

// Locks are the named locks that the processes using a store share.
type Locks struct {
	folder  *folder
	waiting func(lock string, holder Holder)
}

// Holder is who holds a lock. It is zero where that is not known.
type Holder struct {
	Command string `json:"command"`
	PID     int    `json:"pid"`
}

// String gives "deploy web, process 12", or "" for the zero Holder.
func (h Holder) String() string {
	if h == (Holder{}) {
		return ""
	}
	return fmt.Sprintf("%s, process %d", h.Command, h.PID)
}

// Lock takes the named lock, waiting until it is free or ctx ends. The lock
// dies with the process, and child processes do not inherit it. The commit lock
// is the innermost: an edit may wait for no other.
func (l *Locks) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return l.LockAs(ctx, name, "")
}

// LockAs is Lock for a command that holds it long. Those who wait are told at
// once which command that is.
func (l *Locks) LockAs(ctx context.Context, name, command string) (unlock func(), err error) {
	if l.folder.DryRun() {
		return func() {}, nil
	}
	lock, err := l.lockFile(name)
	if err != nil {
		return nil, err
	}
	got, err := lock.TryLock()
	if err == nil && !got {
		err = l.await(ctx, lock, name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot take the %s lock: %w%s", name, err, disk.Fix(err))
	}
	switch command {
	case "":
		return func() { _ = lock.Unlock() }, nil
	case TimerCommand:
		unmark := markTimer(lock.Path())
		return func() {
			unmark()
			_ = lock.Unlock()
		}, nil
	}
	// Naming the holder is a courtesy, so a full disk must not make the lock fail.
	holder, _ := json.Marshal(Holder{Command: command, PID: os.Getpid()})
	_ = writeUnsynced(lock.Path(), holder)
	return func() {
		_ = writeUnsynced(lock.Path(), nil)
		_ = lock.Unlock()
	}, nil
}

// TryLock takes the named lock if it is free now, and otherwise returns nil.
func (l *Locks) TryLock(name string) (unlock func()) {
	if l.folder.DryRun() {
		return nil
	}
	lock, err := l.lockFile(name)
	if err != nil {
		return nil
	}
	if got, err := lock.TryLock(); err != nil || !got {
		return nil
	}
	return func() { _ = lock.Unlock() }
}

// Holder returns who holds a lock that was taken with LockAs.
func (l *Locks) Holder(name string) Holder {
	var holder Holder
	path := filepath.Join(l.folder.dir, locksDir, name)
	if pid := markedTimer(path); pid != 0 {
		return Holder{Command: TimerCommand, PID: pid}
	}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &holder) != nil {
		return Holder{}
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if free, err := lock.TryRLock(); err != nil || free {
		_ = lock.Unlock()
		return Holder{} // it was killed
	}
	return holder
}

// markTimer tells markedTimer our process ID without a write, by locking the byte of
// the file at that offset. Linux keeps such locks apart from those of flock.
func markTimer(path string) (unmark func()) {
	f, err := os.Open(path)
	if err != nil {
		return func() {}
	}
	_ = unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: int64(os.Getpid()), Len: 1}) // a courtesy, as in LockAs
	return func() { _ = f.Close() }
}

// markedTimer returns the process that has called markTimer on the file, or 0.
func markedTimer(path string) int {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	held := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &held) != nil || held.Type == unix.F_UNLCK {
		return 0
	}
	return int(held.Start)
}

// share takes the named lock beside others who share it.
func (l *Locks) share(name string) (unlock func() error, err error) {
	if l.folder.DryRun() {
		return nil, nil
	}
	lock, err := l.lockFile(name)
	if err != nil {
		return nil, err
	}
	if err := lock.RLock(); err != nil {
		return nil, fmt.Errorf("cannot take the %s lock: %w%s", name, err, disk.Fix(err))
	}
	return lock.Unlock, nil
}

func (l *Locks) lockFile(name string) (*flock.Flock, error) {
	dir, err := l.folder.Mkdir(locksDir)
	if err != nil {
		return nil, err
	}
	return flock.New(filepath.Join(dir, name), flock.SetPermissions(privateFile), flock.SetFlag(os.O_CREATE|os.O_RDONLY|syscall.O_NOFOLLOW)), nil
}

// await blocks in the kernel, which is fairer and quicker than polling.
func (l *Locks) await(ctx context.Context, lock *flock.Flock, name string) error {
	done := make(chan error, 1)
	go func() { done <- lock.Lock() }()
	silence := patience
	if l.Holder(name) != (Holder{}) {
		silence = 0
	}
	tell := time.After(silence)
	for {
		select {
		case err := <-done:
			return err
		case <-tell:
			if l.waiting != nil {
				l.waiting(name, l.Holder(name))
			}
		case <-ctx.Done():
			go func() { <-done; _ = lock.Unlock() }()
			return context.Cause(ctx)
		}
	}
}
