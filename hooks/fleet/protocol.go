package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// ReceiveCommand is the hidden "firewall" subcommand that calls Serve.
const ReceiveCommand = "receive"

const (
	// protocolVersion changes when a Request or Reply changes its meaning.
	protocolVersion = 1
	// replyMark starts the line that holds a reply, which a login script's output may surround.
	replyMark = "portcullis-reply "
	// maxRequest is room for the largest policy, encoded.
	maxRequest = 256 << 20
)

// Request is what a push asks of one host. It travels on standard input, so
// that nothing from an inventory is ever part of a remote command line.
type Request struct {
	Version int `json:"version"`
	// ID names the change, so that a push never confirms somebody else's.
	ID string `json:"id"`
	// Confirm asks to keep the change, and comes with no other field.
	Confirm bool `json:"confirm,omitempty"`

	// Policy is a self-contained policy file.
	Policy []byte `json:"policy,omitempty"`
	// Backend is used if the firewall is off and no backend is detected.
	Backend       string        `json:"backend,omitempty"`
	ConfirmWithin time.Duration `json:"confirm-within,omitempty"`
	Force         bool          `json:"force,omitempty"`
	DryRun        bool          `json:"dry-run,omitempty"`
}

// Reply is a host's answer to a Request.
type Reply struct {
	// Status is Changed, Unchanged, Skipped, Refused, Unconfirmed or Failed.
	Status   Status   `json:"status"`
	Backend  string   `json:"backend,omitempty"`
	Changes  []string `json:"changes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// Serve is the host's end of a push: it reads one Request from in and writes
// handle's Reply to out.
func Serve(in io.Reader, out io.Writer, handle func(Request) Reply) error {
	var request Request
	if err := json.NewDecoder(io.LimitReader(in, maxRequest)).Decode(&request); err != nil {
		return fmt.Errorf("cannot read the request: %w; this command is for \"firewall push\" to run", err)
	}
	if request.Version != protocolVersion {
		return fmt.Errorf("the push speaks protocol %d and this host's portcullis speaks %d; install the same release on both",
			request.Version, protocolVersion)
	}
	reply, err := json.Marshal(handle(request))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "\n%s%s\n", replyMark, reply)
	return err
}

// replyLine returns the rest of the last reply line in a host's output.
func replyLine(output []byte) ([]byte, error) {
	start := bytes.LastIndex(output, []byte("\n"+replyMark))
	if start < 0 {
		return nil, errors.New("the host gave no answer; check that the account has a shell and no forced command")
	}
	line, _, _ := bytes.Cut(output[start+1+len(replyMark):], []byte("\n"))
	return line, nil
}

func parseReply(output []byte) (Reply, error) {
	line, err := replyLine(output)
	if err != nil {
		return Reply{}, err
	}
	var reply Reply
	if err := json.Unmarshal(line, &reply); err != nil {
		return Reply{}, fmt.Errorf("cannot read the host's answer: %w; install the same release of portcullis on both", err)
	}
	switch reply.Status {
	case Changed, Unchanged, Skipped, Refused, Unconfirmed, Failed:
		return reply, nil
	default:
		return Reply{}, fmt.Errorf("the host answered %q; install the same release of portcullis on both", reply.Status)
	}
}
