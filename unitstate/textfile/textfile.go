// Package textfile reads the files that people save, in the encodings that their
// editors write and up to a stated size.
package textfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/spool"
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

// ReadIfThere is ReadFile, but returns nil for a file that does not exist. An empty file is not nil.
func ReadIfThere(path string, limit int64) ([]byte, error) {
	text, err := ReadFile(path, limit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return append([]byte{}, text...), err
}

// Read is ReadFile for a stream, which messages call name.
func Read(name string, r io.Reader, limit int64) ([]byte, error) {
	data, err := ReadAll(name, r, limit)
	if err != nil {
		return nil, err
	}
	return Decode(name, data)
}

// ReadArgument is ReadFile for a path that may be "-", for stdin. It also returns what messages should call it.
func ReadArgument(path string, stdin io.Reader, limit int64) (name string, text []byte, err error) {
	if path == "-" {
		name = "standard input"
		text, err = Read(name, stdin, limit)
		return name, text, err
	}
	text, err = ReadFile(path, limit)
	return path, text, err
}

// ReadBytes is ReadFile for a file that need not be text.
func ReadBytes(path string, limit int64) ([]byte, error) {
	content, err := spool.Open(path, limit)
	return bytesOf(path, content, limit, err)
}

// ReadAll is Read for a stream that need not be text.
func ReadAll(name string, r io.Reader, limit int64) ([]byte, error) {
	content, err := spool.Read(r, limit)
	return bytesOf(name, content, limit, err)
}

// bytesOf returns and closes the content, unless err says why there is none.
func bytesOf(name string, content spool.Content, limit int64, err error) ([]byte, error) {
	if errors.Is(err, spool.ErrTooLarge) {
		return nil, diag.TooLarge(name, limit)
	} else if err != nil {
		return nil, diag.Unreadable(name, err)
	}
	defer content.Close()
	data := make([]byte, content.Size())
	n, err := content.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) { // a file of /sys has less than its size
		return nil, diag.Unreadable(name, err)
	}
	return data[:n], nil
}

// Decode returns the text of the file called name as UTF-8, with "\n" line ends
// and no byte order mark. It reads UTF-8 and UTF-16; anything else is a Problem.
func Decode(name string, data []byte) ([]byte, error) {
	text, err := toUTF8(name, data)
	if err != nil {
		return nil, err
	}
	return checked(name, text)
}

// DecodeLossy is Decode for a file that may have comments in another encoding.
// Each run of bytes that is not UTF-8 becomes U+FFFD, which the caller must refuse in a value.
func DecodeLossy(name string, data []byte) ([]byte, error) {
	text, err := toUTF8(name, data)
	if err != nil {
		return nil, err
	}
	return checked(name, bytes.ToValidUTF8(text, []byte("\ufffd")))
}

func toUTF8(name string, data []byte) ([]byte, error) {
	text := make([]byte, 0, len(data)/2*3+utf8.UTFMax) // the most that it can come to, so that it is copied only once
	text, _, err := transform.Append(unicode.BOMOverride(unmarkedDecoder(data)), text, data)
	// The decoder puts U+FFFD in place of half a character.
	if replaced := []byte("\ufffd"); err != nil || bytes.HasSuffix(text, replaced) && !bytes.HasSuffix(data, replaced) {
		return nil, diag.Problem{File: name, Cause: "the UTF-16 text is cut short", Fix: "save the file as UTF-8"}
	}
	text = bytes.TrimLeft(text, "\ufeff") // Some tools add a mark to a file that has one.
	if bytes.Contains(text, []byte("\r")) {
		text = plainLineEnds(text)
	}
	return text, nil
}

func checked(name string, text []byte) ([]byte, error) {
	if isText(text) {
		return text, nil
	}
	problem := diag.Problem{File: name, Cause: "the text is not UTF-8 or UTF-16", Fix: "save the file as UTF-8"}
	for line := range bytes.Lines(text) {
		if problem.Line++; !isText(line) {
			break
		}
	}
	return nil, problem
}

// plainLineEnds turns each "\r\n" and "\r" into "\n", in place.
func plainLineEnds(text []byte) []byte {
	plain, previous := text[:0], byte(0)
	for _, c := range text {
		if c == '\r' {
			plain = append(plain, '\n')
		} else if c != '\n' || previous != '\r' {
			plain = append(plain, c)
		}
		previous = c
	}
	return plain
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// unmarkedDecoder chooses the decoder for data that has no byte order mark. UTF-16
// is known by the zero bytes of two leading ASCII characters.
func unmarkedDecoder(b []byte) transform.Transformer {
	zeros := func(i int) bool { return len(b) >= 4 && b[i] == 0 && b[i+2] == 0 && b[1-i] != 0 && b[3-i] != 0 }
	switch {
	case zeros(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case zeros(0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}
