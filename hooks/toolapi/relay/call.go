package relay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// inputChunk is how much of standard input one message carries.
const inputChunk = 64 << 10

// ErrNotServed means that the runner would not serve the call, or has gone.
var ErrNotServed = errors.New("the hook's runner did not serve the call")

// Call is one run of a tool.
type Call struct {
	// Args starts with the name that the tool was called under.
	Args, Env      []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Forward has the runner at the other end of conn make the call, and returns its
// exit code. Standard input is read only if the tool asks for it.
func (c Call) Forward(conn io.ReadWriter) (int, error) {
	opening := appendMessage(nil, Opening, []byte(strings.Join(c.Args, separator)))
	if _, err := conn.Write(appendMessage(opening, environment, []byte(strings.Join(c.Env, separator)))); err != nil {
		return 0, ErrNotServed
	}
	for from := bufio.NewReader(conn); ; {
		kind, data, err := receive(from)
		switch {
		case err != nil:
			return 0, ErrNotServed
		case kind == exit && len(data) == 1:
			return int(data[0]), nil
		case kind == errs:
			_, _ = c.Stderr.Write(data) // There is nowhere to report this.
		case kind == output:
			if _, err := c.Stdout.Write(data); err != nil {
				return 0, fmt.Errorf("cannot write the output: %w", err)
			}
		case kind == input:
			chunk := make([]byte, inputChunk)
			n, err := io.ReadAtLeast(c.Stdin, chunk, 1)
			if err != nil && !errors.Is(err, io.EOF) {
				return 0, fmt.Errorf("cannot read standard input: %w", err)
			}
			_ = send(conn, input, chunk[:n]) // If the runner has gone, receive finds that out.
		}
	}
}
