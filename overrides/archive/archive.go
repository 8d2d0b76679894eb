// Package archive reads the ZIP, or the folder, in which an operator hands over
// policy overrides. It never unpacks to disk, and it bounds what it reads, so
// any bytes at all may be given to it.
package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/klauspost/compress/zip"

	"portcullis/unitstate/diag"
)

const (
	// MaxBytes is the most that an archive may hold, packed or unpacked.
	MaxBytes = 128 << 20
	// MaxEntries is how many files and folders it may list, ignored ones included.
	MaxEntries = 20_000
	// MaxDepth is how many folders deep a file may lie.
	MaxDepth = 16
)

// Content is the bytes of an archive, wherever they are kept.
type Content interface {
	io.ReaderAt
	Size() int64
}

// Entry is a regular file in an archive.
type Entry struct {
	// Path is relative and clean, with "/" between folders and no control
	// characters.
	Path string

	file *zip.File
}

// Open lists the files of the ZIP in data, sorted by path, without unpacking
// any. Dot-files, dot-folders and __MACOSX are left out. Entries that are links
// or lead out of the archive are left out too, and returned as problems. The
// error, a diag.Problem that bears name, is for data that is no ZIP or is
// over a limit.
func Open(name string, data Content) ([]Entry, diag.Problems, error) {
	// The library builds its whole index first, so count the records ourselves.
	if countRecords(data) > MaxEntries {
		return nil, nil, tooMany(name)
	}
	reader, err := zip.NewReader(data, data.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, nil, notZIP(name, data)
	}
	var entries []Entry
	var problems diag.Problems
	var total uint64
	for _, file := range reader.File {
		if total += min(file.UncompressedSize64, MaxBytes+1); total > MaxBytes {
			return nil, nil, TooLarge(name)
		}
		path, err := entryPath(file)
		if problems.Add(err); path != "" {
			entries = append(entries, Entry{Path: path, file: file})
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, problems, nil
}

// countRecords counts the signatures of index records in as much of data as can be read.
func countRecords(data Content) (count int) {
	const signature, step = "PK\x01\x02", 64 << 10
	chunk := make([]byte, step+len(signature)-1)
	for at := int64(0); at < data.Size(); at += step {
		n, _ := data.ReadAt(chunk, at)
		count += bytes.Count(chunk[:n], []byte(signature))
	}
	return count
}

// entryPath returns the entry's clean path, or "" if it is not to be read.
func entryPath(file *zip.File) (string, error) {
	// Old Windows tools write names in a code page, and folders with "\".
	name := strings.ReplaceAll(strings.ToValidUTF8(file.Name, "_"), `\`, "/")
	refuse := func(cause, fix string) (string, error) {
		return "", diag.Problem{File: name, Cause: cause, Fix: fix}
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		name = fmt.Sprintf("%q", name)
		return refuse("the name has a control character", "rename it")
	}
	parts := slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
	hasDrive := len(name) > 2 && name[1:3] == ":/"
	switch mode := file.Mode(); {
	case len(parts) == 0:
		return "", nil
	case name[0] == '/', hasDrive, slices.Contains(parts, ".."):
		return refuse("the path leads out of the archive", "make the ZIP from inside the folder that holds the service folders")
	case slices.ContainsFunc(parts, ignored):
		return "", nil
	case mode&fs.ModeSymlink != 0:
		return refuse("it is a link", "put a copy of its target in its place")
	case mode.IsDir(), strings.HasSuffix(name, "/"):
		return "", nil
	case !mode.IsRegular():
		return refuse("it is not a regular file", "remove it")
	case len(parts) > MaxDepth+1:
		return refuse(fmt.Sprintf("it lies more than %d folders deep", MaxDepth), "move it up")
	}
	return strings.Join(parts, "/"), nil
}

// ignored reports whether a file or folder is one that tools add unasked.
func ignored(name string) bool {
	return strings.HasPrefix(name, ".") || strings.EqualFold(name, "__MACOSX")
}

// Size returns how long the entry says that it is, unpacked.
func (e Entry) Size() int { return int(e.file.UncompressedSize64) }

// Lines returns the most lines that the readable part of the entry can have, whatever ends them.
func (e Entry) Lines() int {
	r, err := e.file.Open()
	if err != nil {
		return 0
	}
	defer r.Close()
	lines, chunk := 1, make([]byte, 64<<10)
	for {
		n, err := r.Read(chunk)
		lines += bytes.Count(chunk[:n], []byte("\n")) + bytes.Count(chunk[:n], []byte("\r"))
		if err != nil {
			return lines
		}
	}
}

// Read unpacks the entry, never past the size that the archive declared for it.
// Entries may be read concurrently. The error is a diag.Problem.
func (e Entry) Read() ([]byte, error) {
	const encrypted = 1 // a bit of the entry's flags
	if e.file.Flags&encrypted != 0 {
		return nil, diag.Problem{File: e.Path, Cause: "it is encrypted", Fix: "make the ZIP without a password"}
	}
	data, err := e.unpack()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, diag.Problem{File: e.Path, Cause: fmt.Sprintf("it is packed with method %d", e.file.Method), Fix: "make the ZIP with the usual method, Deflate"}
	} else if err != nil {
		return nil, diag.Problem{File: e.Path, Cause: fmt.Sprintf("it is damaged in the ZIP (%v)", err), Fix: "make the ZIP again"}
	}
	return data, nil
}

func (e Entry) unpack() ([]byte, error) {
	r, err := e.file.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, e.file.UncompressedSize64)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	// The checksum is compared, and a false size noticed, only at the end.
	_, err = io.Copy(io.Discard, io.LimitReader(r, 1))
	return data, err
}

func notZIP(name string, data Content) error {
	var start [2]byte
	_, _ = data.ReadAt(start[:], 0) // what is not read stays zero
	p := diag.Problem{File: name, Cause: "it is not a ZIP", Fix: "give a ZIP or a folder that holds service folders, such as compute/"}
	switch {
	case data.Size() == 0:
		p.Cause = "it is empty"
	case string(start[:]) == "PK":
		p.Cause, p.Fix = "the ZIP is cut short or damaged", "make it, or copy it, again"
	}
	return p
}

func tooMany(name string) error {
	return diag.Problem{File: name, Cause: fmt.Sprintf("it has more than %d entries", MaxEntries), Fix: "leave out all but the policy files"}
}

// TooLarge returns the refusal of an archive that is over MaxBytes.
func TooLarge(name string) error {
	return diag.Problem{File: name, Cause: "it holds more than " + diag.Size(MaxBytes), Fix: "leave out all but the policy files"}
}
