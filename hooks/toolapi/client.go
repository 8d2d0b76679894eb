package toolapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// request is one call of a Session. At most one field is set; none asks for the changes.
type request struct {
	View     Part           `json:"view,omitempty"`
	Relation *RelationQuery `json:"relation,omitempty"`
	Change   *Change        `json:"change,omitempty"`
	Log      *logLine       `json:"log,omitempty"`
	Resource *string        `json:"resource,omitempty"`
}

type logLine struct {
	Level   string `json:"level"`
	Message string `json:"message"`
}

// response answers a request. Value is left encoded so that a port call does not
// pay for preparing a decoder for all of its types.
type response struct {
	Error    string          `json:"error,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	Value    json.RawMessage `json:"value,omitempty"`
	Path     string          `json:"path,omitempty"`
}

// Client is the Session of a tool inside a hook.
type Client struct{ ID ContextID }

// View implements Session.
func (c Client) View(part Part) (view UnitView, err error) {
	answer, err := c.call(request{View: part})
	if err == nil {
		err = json.Unmarshal(answer.Value, &view)
	}
	return view, err
}

// Relation implements Session.
func (c Client) Relation(query RelationQuery) (view *RelationView, err error) {
	answer, err := c.call(request{Relation: &query})
	if err == nil {
		err = json.Unmarshal(answer.Value, &view)
	}
	return view, err
}

// Changes implements Session.
func (c Client) Changes() (changes []Change, err error) {
	answer, err := c.call(request{})
	if err == nil {
		err = json.Unmarshal(answer.Value, &changes)
	}
	return changes, err
}

// Apply implements Session.
func (c Client) Apply(change Change) ([]string, error) {
	answer, err := c.call(request{Change: &change})
	return answer.Warnings, err
}

// Log implements Session.
func (c Client) Log(level, message string) error {
	_, err := c.call(request{Log: &logLine{Level: level, Message: message}})
	return err
}

// Resource implements Session.
func (c Client) Resource(name string) (string, error) {
	answer, err := c.call(request{Resource: &name})
	return answer.Path, err
}

func (c Client) call(req request) (response, error) {
	var answer response
	question, err := json.Marshal(req)
	if err != nil {
		return answer, err
	}
	// A plain blocking socket: one exchange does not repay starting Go's poller.
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return answer, fmt.Errorf("cannot reach the hook: %w", err)
	}
	conn := os.NewFile(uintptr(fd), "hook")
	defer conn.Close()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: c.ID.Socket()})
	}
	if err != nil {
		return answer, c.ended()
	}
	if err := checkPeer(fd); err != nil {
		return answer, err
	}
	if _, err := conn.Write(question); err != nil {
		return answer, c.ended()
	}
	reply, err := io.ReadAll(conn)
	if err != nil || json.Unmarshal(reply, &answer) != nil {
		return answer, c.ended()
	}
	if answer.Error != "" {
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}

func (c Client) ended() error {
	return fmt.Errorf("the hook of context %q has ended, so its tools are refused\n"+
		"from a daemon, unset JUJU_CONTEXT_ID and use: juju-exec %s COMMAND", c.ID, c.ID.Unit())
}

// checkPeer refuses the other end of a socket unless it runs as the same user.
func checkPeer(fd int) error {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return fmt.Errorf("cannot tell who runs the hook: %w", err)
	}
	if int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("the hook runs as user %d, and takes calls from no other; call the tool as that user", peer.Uid)
	}
	return nil
}
