package spool

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadKeepsInputUpToTheLimit(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	input := bytes.Repeat([]byte("0123456789"), inMemory/10+1)
	for _, size := range []int64{0, 7, inMemory, inMemory + 1} {
		content, err := Read(bytes.NewReader(input[:size]), size)
		if err != nil {
			t.Fatalf("%d bytes: %v", size, err)
		}
		got, err := io.ReadAll(content)
		if content.Close(); err != nil || !bytes.Equal(got, input[:size]) || (content.file != nil) != (size > inMemory) {
			t.Errorf("%d bytes came back as %d, %v; on disk: %v", size, len(got), err, content.file != nil)
		}
		if _, err := Read(bytes.NewReader(input), size); !errors.Is(err, ErrTooLarge) {
			t.Errorf("past a limit of %d: got %v", size, err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestReadWithNoTemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	_, err := Open("/dev/zero", 2*inMemory)
	if err == nil || !strings.Contains(err.Error(), "$TMPDIR") || errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestOpenReadsAFileThatGivesNoSize(t *testing.T) {
	content, err := Open("/proc/self/comm", 100)
	if err != nil || content.Size() == 0 {
		t.Errorf("got %v, %v", content, err)
	}
}
