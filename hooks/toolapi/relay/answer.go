package relay

import (
	"io"
	"strings"
)

// A Handler makes a call and returns its exit code. It may decline one for which
// it has read, written and changed nothing.
type Handler func(Call) (code int, served bool)

// Answer serves the one call that a connection carries. The caller then hangs up.
// w must keep concurrent writes apart, as a net.Conn does.
func Answer(r io.Reader, w io.Writer, handle Handler) {
	_, args, err := receive(r)
	if err != nil {
		return
	}
	_, env, err := receive(r)
	if err != nil {
		return
	}
	code, served := handle(Call{
		Args: strings.Split(string(args), separator), Env: strings.Split(string(env), separator),
		Stdin: &remoteInput{r: r, w: w}, Stdout: remoteOutput{w, output}, Stderr: remoteOutput{w, errs},
	})
	if served {
		_ = send(w, exit, []byte{byte(code)}) // A tool that has gone needs no answer.
	}
}

type remoteOutput struct {
	w    io.Writer
	kind byte
}

func (o remoteOutput) Write(p []byte) (int, error) {
	if err := send(o.w, o.kind, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// remoteInput is the caller's standard input. If the caller is killed, reading
// fails rather than ends, so that half of an input is never taken for all of it.
type remoteInput struct {
	r      io.Reader
	w      io.Writer
	unread []byte
}

func (in *remoteInput) Read(p []byte) (n int, err error) {
	if len(in.unread) == 0 {
		if err := send(in.w, input, nil); err != nil {
			return 0, err
		}
		if _, in.unread, err = receive(in.r); err != nil {
			return 0, err
		}
		if len(in.unread) == 0 {
			return 0, io.EOF
		}
	}
	n = copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}
