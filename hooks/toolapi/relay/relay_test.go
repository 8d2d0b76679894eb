package relay_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"portcullis/hooks/toolapi/relay"
)

// relayed makes a call to a handler, and returns once both ends are done.
func relayed(call relay.Call, handle relay.Handler) (int, error) {
	tool, runner := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer runner.Close()
		relay.Answer(runner, runner, handle)
	}()
	code, err := call.Forward(tool)
	_ = tool.Close()
	<-done
	return code, err
}

// The tool sees the caller's words and input, and the caller its output and code, byte for byte.
func FuzzCallSurvives(f *testing.F) {
	f.Add("", "", "", byte(0))
	f.Add("a b\n\xff", "K==", strings.Repeat("\x00in", 50_000), byte(255))
	f.Fuzz(func(t *testing.T, arg, pair, input string, want byte) {
		if strings.Contains(arg+pair, "\x00") {
			return // No command line or environment can hold one.
		}
		var stdout, stderr bytes.Buffer
		call := relay.Call{Args: []string{"tool", arg, ""}, Env: []string{pair}, Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr}
		code, err := relayed(call, func(c relay.Call) (int, bool) {
			fmt.Fprintf(c.Stderr, "%q %q", c.Args, c.Env)
			_, err := io.Copy(c.Stdout, c.Stdin)
			return int(want), err == nil
		})
		if err != nil || code != int(want) || stdout.String() != input || stderr.String() != fmt.Sprintf("%q %q", call.Args, call.Env) {
			t.Errorf("exit %d (%v), %d of %d bytes, and %s", code, err, stdout.Len(), len(input), &stderr)
		}
	})
}

func TestDeclinedCallLeavesTheInputUnread(t *testing.T) {
	input := strings.NewReader("for another")
	_, err := relayed(relay.Call{Args: []string{"tool"}, Stdin: input}, func(relay.Call) (int, bool) { return 0, false })
	if !errors.Is(err, relay.ErrNotServed) || input.Len() != int(input.Size()) {
		t.Errorf("%v, with %d bytes left", err, input.Len())
	}
}

func TestHalfAnInputIsAnError(t *testing.T) {
	broken := errors.New("broken")
	var readErr error
	_, err := relayed(relay.Call{Args: []string{"tool"}, Stdin: io.MultiReader(strings.NewReader("a: 1\n"), iotest.ErrReader(broken))},
		func(c relay.Call) (int, bool) {
			_, readErr = io.ReadAll(c.Stdin)
			return 0, true
		})
	if !errors.Is(err, broken) || readErr == nil {
		t.Errorf("the caller got %v, and the tool %v", err, readErr)
	}
}
