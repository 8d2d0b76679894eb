// Package input reads what people type and save: text in the encodings that
// editors write, YAML with the line of every value, and lists of problems that
// each name a place, a cause and a mend.
package input

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"unicode/utf16"
	"unicode/utf8"
)

// ReadFile reads the user's file at path and returns it as Decode does. A file
// of more than limit bytes is refused. Errors are of type Problem.
func ReadFile(path string, limit int64) ([]byte, error) {
	data, err := ReadBytes(path, limit)
	if err != nil {
		return nil, err
	}
	return Decode(path, data)
}

// Read is ReadFile for a stream, which messages call name.
func Read(name string, r io.Reader, limit int64) ([]byte, error) {
	data, err := readUpTo(name, r, 0, limit)
	if err != nil {
		return nil, err
	}
	return Decode(name, data)
}

// ReadBytes is ReadFile for a file that need not be text.
func ReadBytes(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(path, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, Unreadable(path, err)
	}
	return readUpTo(path, f, info.Size(), limit)
}

// readUpTo reads all of r, which is expected to hold size bytes.
func readUpTo(name string, r io.Reader, size, limit int64) ([]byte, error) {
	var buf bytes.Buffer
	if size <= limit {
		buf.Grow(int(size) + bytes.MinRead)
		var err error
		if size, err = buf.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
			return nil, Unreadable(name, err)
		}
	}
	if size > limit {
		return nil, Problem{File: name, Cause: "the file is over the limit of " + Size(limit), Mend: "make it smaller"}
	}
	return buf.Bytes(), nil
}

// Unreadable words the failure to open or read a user's file.
func Unreadable(path string, err error) Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	mend := "check the path"
	if errors.Is(err, fs.ErrPermission) {
		mend = "check who may read it"
	} else if errors.Is(err, syscall.EISDIR) {
		mend = "give a file"
	}
	return Problem{File: path, Cause: err.Error(), Mend: mend, Err: err}
}

// Size prints a limit in bytes as people say it.
func Size(n int64) string {
	for shift, unit := 30, 0; shift > 0; shift, unit = shift-10, unit+1 {
		if n > 0 && n%(1<<shift) == 0 {
			return fmt.Sprintf("%d %ciB", n>>shift, "GMK"[unit])
		}
	}
	return fmt.Sprintf("%d bytes", n)
}

// Decode returns the text of the file called name as UTF-8, with "\n" line ends
// and no byte order mark. It reads UTF-8 and UTF-16; anything else is a Problem.
// Clean input is returned as it is, not copied.
func Decode(name string, data []byte) ([]byte, error) {
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return nil, Problem{File: name, Cause: "the UTF-16 text is cut short", Mend: "save the file as UTF-8"}
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if isText(data) {
		return data, nil
	}
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !isText(line) {
			break
		}
	}
	return nil, Problem{File: name, Line: number, Cause: "the text is not UTF-8 or UTF-16", Mend: "save the file as UTF-8"}
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// utf16Order returns the byte order of UTF-16 text, or nil for other data. With
// no byte order mark, it goes by the zero bytes of two leading ASCII characters.
func utf16Order(b []byte) binary.ByteOrder {
	zeros := func(i int) bool { return len(b) >= 4 && b[i] == 0 && b[i+2] == 0 && b[1-i] != 0 && b[3-i] != 0 }
	switch {
	case bytes.HasPrefix(b, []byte{0xff, 0xfe}), zeros(1):
		return binary.LittleEndian
	case bytes.HasPrefix(b, []byte{0xfe, 0xff}), zeros(0):
		return binary.BigEndian
	}
	return nil
}
