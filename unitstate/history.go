package unitstate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"portcullis/unitstate/disk"
)

const (
	historyDir    = "history"
	historySuffix = ".json.zst"
	// keptGenerations is how many states the history holds, the current one included.
	keptGenerations = 50
	// maxStateSize bounds what a damaged archive can make us allocate.
	maxStateSize = 1 << 30
)

// archive adds a committed state to the history and drops the oldest. The
// history is a second copy, so it is not synced and a failure does not fail the
// commit: a reader checks each entry, and Collect adds a missing last one.
func (s *Store) archive(generation uint64, file []byte) {
	if s.rehearsal != nil {
		return
	}
	if _, err := s.Mkdir(historyDir); err != nil {
		return
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<16), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return
	}
	temp := s.archiveTemp()
	if jot(temp, encoder.EncodeAll(file, nil)) != nil || os.Rename(temp, s.archivePath(generation)) != nil {
		_ = os.Remove(temp)
		return
	}
	kept := s.generations()
	for _, old := range kept[:max(0, len(kept)-keptGenerations)] {
		_ = os.Remove(s.archivePath(old))
	}
}

func (s *Store) archiveTemp() string { return filepath.Join(s.dir, historyDir, ".new") }

func (s *Store) archivePath(generation uint64) string {
	return filepath.Join(s.dir, historyDir, fmt.Sprintf("%012d%s", generation, historySuffix))
}

// generations returns the numbers in the history, oldest first.
func (s *Store) generations() []uint64 {
	var numbers []uint64
	for _, path := range s.list(historyDir) {
		if number, err := strconv.ParseUint(strings.TrimSuffix(filepath.Base(path), historySuffix), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func (s *Store) readArchive(generation uint64) ([]byte, error) {
	path := s.archivePath(generation)
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(maxStateSize))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	file, err := decoder.DecodeAll(packed, nil)
	if err != nil {
		return nil, &DamagedError{Path: path, Cause: err.Error()}
	}
	return file, nil
}

// History returns the recent states that can still be read, oldest first. It
// works when the current state is damaged.
func (s *Store) History() []*State {
	var states []*State
	for _, generation := range s.generations() {
		if file, err := s.readArchive(generation); err == nil {
			if state, _, err := decodeState(s.archivePath(generation), file); err == nil {
				states = append(states, state)
			}
		}
	}
	return states
}

// Restored is what Restore did.
type Restored struct {
	// From is the commit that the state came back from; nil if it was sound.
	From *Commit
	// SetAside is where the damaged files are now.
	SetAside []string
}

// Restore replaces a damaged state with the newest sound one in the history,
// and sets damaged records aside, so that converging starts them afresh. It
// leaves sound files, and those of a newer format, as they are.
func (s *Store) Restore(ctx context.Context) (Restored, error) {
	var done Restored
	unlock, err := s.Lock(ctx, commitLock)
	if err != nil {
		return done, err
	}
	defer unlock()
	if _, err = s.Load(); isDamaged(err) {
		err = s.restoreState(&done)
	}
	for _, path := range s.list(recordsDir) {
		if err != nil || strings.HasPrefix(filepath.Base(path), ".") {
			continue
		}
		var file []byte
		if file, err = os.ReadFile(path); err != nil {
			return done, unreadable(err)
		}
		if _, err = unseal(path, file); isDamaged(err) {
			if err = s.setAside(path, &done); err == nil && s.rehearsal == nil {
				err = disk.Remove(path)
			}
		}
	}
	return done, err
}

func (s *Store) restoreState(done *Restored) error {
	history := s.History()
	if len(history) == 0 {
		return fmt.Errorf("no sound state is left in %s; put back a backup of that folder, or move it away and deploy again", s.dir)
	}
	if err := s.setAside(filepath.Join(s.dir, stateFile), done); err != nil {
		return err
	}
	state := history[len(history)-1]
	from := state.Commit
	done.From = &from
	state.Commit.Generation = slices.Max(s.generations())
	return s.commit(state, fmt.Sprintf("restore generation %d", from.Generation))
}

// setAside keeps a copy of a damaged file, for whoever wants to look into it.
func (s *Store) setAside(path string, done *Restored) error {
	file, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return unreadable(err)
	}
	aside := filepath.Join(s.dir, "damaged", filepath.Base(path))
	done.SetAside = append(done.SetAside, aside)
	return s.write(aside, file)
}

func isDamaged(err error) bool {
	_, damaged := errors.AsType[*DamagedError](err)
	return damaged
}
