package store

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

// history is the recent state files, compressed.
type history struct{ folder *folder }

// add archives a committed state and drops the oldest. The history is a second
// copy, so it is not synced and a failure does not fail the commit: a reader
// checks each entry, and Collect adds a missing last one.
func (h history) add(generation uint64, compressed []byte) {
	if h.folder.DryRun() {
		return
	}
	if _, err := h.folder.Mkdir(historyDir); err != nil {
		return
	}
	if writeUnsynced(h.tempPath(), compressed) != nil || os.Rename(h.tempPath(), h.path(generation)) != nil {
		_ = os.Remove(h.tempPath())
		return
	}
	kept := h.generations()
	for _, old := range kept[:max(0, len(kept)-keptGenerations)] {
		_ = os.Remove(h.path(old))
	}
}

func (h history) has(generation uint64) bool {
	info, err := os.Stat(h.path(generation))
	return err == nil && info.Size() > 0
}

func (h history) tempPath() string { return filepath.Join(h.folder.dir, historyDir, ".new") }

func (h history) path(generation uint64) string {
	return filepath.Join(h.folder.dir, historyDir, fmt.Sprintf("%012d%s", generation, historySuffix))
}

// generations returns the numbers in the history, oldest first.
func (h history) generations() []uint64 {
	var numbers []uint64
	for _, path := range h.folder.list(historyDir) {
		if number, err := strconv.ParseUint(strings.TrimSuffix(filepath.Base(path), historySuffix), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func compress(data []byte) []byte {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<16), zstd.WithLowerEncoderMem(true)) // only a bad option is an error
	return encoder.EncodeAll(data, nil)
}

func readCompressed(path string) ([]byte, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(maxStateSize))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	data, err := decoder.DecodeAll(packed, nil)
	if err != nil {
		return nil, &DamagedError{Path: path, Cause: err.Error()}
	}
	return data, nil
}
