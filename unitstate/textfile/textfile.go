// Package textfile reads the files that people save, in the encodings that their
// editors write and up to a stated size.
package textfile

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"unicode/utf16"
	"unicode/utf8"

	"portcullis/unitstate/diag"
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
		return nil, diag.Unreadable(path, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, diag.Unreadable(path, err)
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
			return nil, diag.Unreadable(name, err)
		}
	}
	if size > limit {
		return nil, diag.Problem{File: name, Cause: "the file is over the limit of " + diag.Size(limit), Fix: "make it smaller"}
	}
	return buf.Bytes(), nil
}

// Decode returns the text of the file called name as UTF-8, with "\n" line ends
// and no byte order mark. It reads UTF-8 and UTF-16; anything else is a Problem.
// Clean input is returned as it is, and any other is copied only once.
func Decode(name string, data []byte) ([]byte, error) {
	order := utf16Order(data)
	if order != nil {
		if len(data)%2 != 0 {
			return nil, diag.Problem{File: name, Cause: "the UTF-16 text is cut short", Fix: "save the file as UTF-8"}
		}
		data = fromUTF16(data, order == binary.BigEndian)
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if bytes.IndexByte(data, '\r') >= 0 {
		if order == nil {
			data = bytes.Clone(data)
		}
		data = plainLineEnds(data)
	}
	if isText(data) {
		return data, nil
	}
	return nil, diag.Problem{File: name, Line: 1 + bytes.Count(leadingText(data), []byte("\n")), Cause: "the text is not UTF-8 or UTF-16", Fix: "save the file as UTF-8"}
}

func fromUTF16(data []byte, bigEndian bool) []byte {
	unit := func(i int) rune {
		if bigEndian {
			return rune(binary.BigEndian.Uint16(data[i:]))
		}
		return rune(binary.LittleEndian.Uint16(data[i:]))
	}
	out := make([]byte, 0, len(data)/2*3) // the most that it can come to
	for i := 0; i < len(data); i += 2 {
		r := unit(i)
		if utf16.IsSurrogate(r) && i+2 < len(data) {
			if pair := utf16.DecodeRune(r, unit(i+2)); pair != utf8.RuneError {
				r, i = pair, i+2
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return out
}

// plainLineEnds turns each "\r\n" and "\r" into "\n", in place.
func plainLineEnds(data []byte) []byte {
	end, previous := 0, byte(0)
	for _, c := range data {
		switch {
		case c == '\r':
			data[end], end = '\n', end+1
		case c != '\n' || previous != '\r':
			data[end], end = c, end+1
		}
		previous = c
	}
	return data[:end]
}

// leadingText returns what comes before the first byte that is not text.
func leadingText(data []byte) []byte {
	end := 0
	for end < len(data) {
		r, size := utf8.DecodeRune(data[end:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			break
		}
		end += size
	}
	return data[:end]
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
