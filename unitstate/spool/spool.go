// Package spool takes in input whose size is not known, such as a pipe, in
// little memory. So endless input is refused before it can use that up.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// inMemory is the most that is held without a temporary file. It is no less than
// the limit of any input that holds secrets, so those never reach the disk here.
const inMemory = 16 << 20

// ErrTooLarge is input that is over the caller's limit.
var ErrTooLarge = errors.New("the input is over the limit")

// ErrNoRoom is input that could not be written to a temporary file.
var ErrNoRoom = errors.New("it is too large for memory, and cannot be kept in $TMPDIR")

// Content is input that can be read at any offset. Close it when done.
type Content struct {
	*io.SectionReader
	file *os.File // nil for content in memory
}

// Close releases the content.
func (c Content) Close() {
	if c.file != nil {
		_ = c.file.Close() // nothing in it needs to last
	}
}

// Open returns the content of the file at path. A regular file is used in place,
// and anything else as by Read.
func Open(path string, limit int64) (Content, error) {
	f, err := os.Open(path)
	if err != nil {
		return Content{}, err
	}
	info, err := f.Stat()
	// A file of /proc gives its size as 0.
	if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		return within(f, info.Size(), limit)
	}
	defer f.Close()
	return Read(f, limit)
}

// Read reads r to its end, or to just past limit bytes. What is too large for
// memory goes to a temporary file that has no name.
func Read(r io.Reader, limit int64) (Content, error) {
	r = io.LimitReader(r, limit+1)
	head, err := io.ReadAll(io.LimitReader(r, inMemory+1))
	switch size := int64(len(head)); {
	case err != nil:
		return Content{}, err
	case size > limit:
		return Content{}, ErrTooLarge
	case size <= inMemory:
		return Content{SectionReader: io.NewSectionReader(bytes.NewReader(head), 0, size)}, nil
	}
	temp, err := os.CreateTemp("", "portcullis-")
	if err != nil {
		return Content{}, noRoom(err)
	}
	_ = os.Remove(temp.Name()) // at worst it stays among the temporary files
	size, err := io.Copy(temp, io.MultiReader(bytes.NewReader(head), r))
	if err == nil {
		return within(temp, size, limit)
	}
	defer temp.Close()
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Path == temp.Name() {
		err = noRoom(err)
	}
	return Content{}, err
}

// within takes over f, which holds size bytes.
func within(f *os.File, size, limit int64) (Content, error) {
	content := Content{io.NewSectionReader(f, 0, size), f}
	if size > limit {
		content.Close()
		return Content{}, ErrTooLarge
	}
	return content, nil
}

// noRoom does not wrap err, which would pass for a fault of the input's own path.
func noRoom(err error) error {
	return fmt.Errorf("%w: %s", ErrNoRoom, err.Error())
}
