// Package relay carries a hook tool's command line to the process that runs the
// hook, and its output back. The tool then runs in a program that has started
// already. The caller's end needs few libraries, and must stay that way.
package relay

import (
	"encoding/binary"
	"io"
)

// Each message is one of these kinds, the length of its data in four bytes, and the data.
const (
	// Opening is the first byte of a relayed call, and its data is the command line.
	// Change it with any change to the messages: a package may be upgraded in the
	// middle of a hook, and a runner hangs up on what it does not know.
	Opening     byte = 1
	environment byte = 'v'
	// input asks for more of standard input, and answers with it, or with nothing at its end.
	input  byte = 'i'
	output byte = 'o'
	errs   byte = 'e'
	// exit has the exit code. A runner that will not serve a call hangs up instead.
	exit byte = 'x'
)

// separator is between the words of a command line or an environment, which cannot hold one.
const separator = "\x00"

func appendMessage(to []byte, kind byte, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(to, kind), uint32(len(data))), data...)
}

func send(w io.Writer, kind byte, data []byte) error {
	_, err := w.Write(appendMessage(nil, kind, data))
	return err
}

// receive returns the next message. One that is cut short is io.ErrUnexpectedEOF, as is none.
func receive(r io.Reader) (kind byte, data []byte, err error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, io.ErrUnexpectedEOF
	}
	// The length is not trusted with an allocation.
	size := int64(binary.BigEndian.Uint32(head[1:]))
	if data, err = io.ReadAll(io.LimitReader(r, size)); err != nil || int64(len(data)) < size {
		return 0, nil, io.ErrUnexpectedEOF
	}
	return head[0], data, nil
}
