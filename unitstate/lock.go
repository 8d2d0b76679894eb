package unitstate

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"portcullis/unitstate/disk"
)

const (
	locksDir   = "locks"
	commitLock = "commit"
	// patience is how long a lock may keep its caller waiting in silence.
	patience = time.Second
)

// Lock takes the named lock, waiting until it is free or ctx ends. The lock
// dies with the process, and child processes do not inherit it. Update's lock
// is the innermost: no other may be taken inside its callback.
func (s *Store) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return s.LockAs(ctx, name, "")
}

// LockAs is Lock for a long holder, who leaves word of what it is doing for
// those who wait: they are told at once, not after a silence.
func (s *Store) LockAs(ctx context.Context, name, holder string) (unlock func(), err error) {
	if s.rehearsal != nil {
		return func() {}, nil
	}
	lock, err := s.lockFile(name)
	if err != nil {
		return nil, err
	}
	got, err := lock.TryLock()
	if err == nil && !got {
		err = s.await(ctx, lock, name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot take the %s lock: %w%s", name, err, disk.Fix(err))
	}
	if holder == "" {
		return func() { _ = lock.Unlock() }, nil
	}
	// The word is a courtesy, so a full disk must not make the lock fail.
	_ = jot(lock.Path(), fmt.Appendf(nil, "%s, process %d", holder, os.Getpid()))
	return func() {
		_ = jot(lock.Path(), nil)
		_ = lock.Unlock()
	}, nil
}

// TryLock takes the named lock if it is free now, and otherwise returns nil.
func (s *Store) TryLock(name string) (unlock func()) {
	if s.rehearsal != nil {
		return nil
	}
	lock, err := s.lockFile(name)
	if err != nil {
		return nil
	}
	if got, err := lock.TryLock(); err != nil || !got {
		return nil
	}
	return func() { _ = lock.Unlock() }
}

// Holder returns the word that the lock's holder left, or "" if it is free.
func (s *Store) Holder(name string) string {
	path := filepath.Join(s.dir, locksDir, name)
	word, err := os.ReadFile(path)
	if err != nil || len(word) == 0 {
		return ""
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if free, err := lock.TryRLock(); err != nil || free {
		_ = lock.Unlock()
		return "" // its holder was killed
	}
	return strings.TrimSpace(string(word))
}

func (s *Store) lockFile(name string) (*flock.Flock, error) {
	dir, err := s.Mkdir(locksDir)
	if err != nil {
		return nil, err
	}
	return flock.New(filepath.Join(dir, name), flock.SetPermissions(privateFile), flock.SetFlag(os.O_CREATE|os.O_RDONLY|syscall.O_NOFOLLOW)), nil
}

// await blocks in the kernel, which is fairer and quicker than polling.
func (s *Store) await(ctx context.Context, lock *flock.Flock, name string) error {
	done := make(chan error, 1)
	go func() { done <- lock.Lock() }()
	silence := patience
	if s.Holder(name) != "" {
		silence = 0
	}
	tell := time.After(silence)
	for {
		select {
		case err := <-done:
			return err
		case <-tell:
			if s.Waiting != nil {
				s.Waiting(name, s.Holder(name))
			}
		case <-ctx.Done():
			go func() { <-done; _ = lock.Unlock() }()
			return context.Cause(ctx)
		}
	}
}
