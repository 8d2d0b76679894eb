package listing

import (
	"io"
	"os"
	"strings"
	"syscall"

	"portcullis/unitstate/disk"
)

// lockLog gains a line whenever one of Juju's agents releases the machine's lock:
//
//	2026-01-02 03:04:05 unit-web-0: web/0 uniter (run config-changed hook), waited 0s, held 1s
const lockLog = "/var/log/juju/machine-lock.log"

// position is a place in the log. The zero value stands for a log that cannot be read.
type position struct {
	Inode  uint64 `json:"inode"`
	Offset int64  `json:"offset"`
	// OwnLineDue is set if the line for our own question had yet to be written:
	// the agent answers before it releases the lock.
	OwnLineDue bool `json:"own-line-due,omitempty"`
}

func endOfLog(root disk.Root) position {
	info, err := root.Stat(lockLog)
	if err != nil {
		return position{}
	}
	return position{Inode: info.Sys().(*syscall.Stat_t).Ino, Offset: info.Size()}
}

// textAfter returns what was added to the log after a position. It reports
// false if that cannot be told, as when the log has been rotated.
func textAfter(root disk.Root, from position) (string, bool) {
	end := endOfLog(root)
	if end.Inode != from.Inode || end.Offset <= from.Offset {
		return "", end.Inode == from.Inode && end.Offset == from.Offset
	}
	path, err := root.Resolve(lockLog)
	if err != nil {
		return "", false
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, from.Offset, end.Offset-from.Offset))
	return string(text), err == nil
}

// pastQuestion returns the position after the question that was asked at
// before. Whatever the log has ahead of that line is covered by the answer.
func pastQuestion(root disk.Root, unit string, before position) position {
	text, _ := textAfter(root, before)
	for line := range strings.Lines(text) {
		if before.Offset += int64(len(line)); isCommand(line, unit) {
			return before
		}
	}
	before.OwnLineDue = true
	return before
}

// ranSince reports whether the unit may have held the lock after a position. A
// line counts unless it is plainly another unit's, or is our own.
func ranSince(root disk.Root, unit string, from position) bool {
	text, known := textAfter(root, from)
	for line := range strings.Lines(text) {
		switch {
		case from.OwnLineDue && isCommand(line, unit):
			from.OwnLineDue = false
		case strings.Contains(line, " "+unit+" uniter") || !strings.Contains(line, " uniter ("):
			return true
		}
	}
	return !known
}

func isCommand(line, unit string) bool {
	return strings.Contains(line, " "+unit+" uniter (run commands)")
}
