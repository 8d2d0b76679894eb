package unitstate

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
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
		if state, err := s.archived(generation); err == nil {
			states = append(states, state)
		}
	}
	return states
}

func (s *Store) archived(generation uint64) (*State, error) {
	file, err := s.readArchive(generation)
	if err != nil {
		return nil, err
	}
	state, _, err := decodeState(s.archivePath(generation), file)
	return state, err
}
