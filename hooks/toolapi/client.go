package toolapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"portcullis/hooks/toolapi/relay"
	"portcullis/unitstate"
	"portcullis/unitstate/secret"
)

// request is one call of a Session. At most one field is set; none asks for the changes.
type request struct {
	View     Part           `json:"view,omitempty"`
	Relation *RelationQuery `json:"relation,omitempty"`
	Secret   *secret.Query  `json:"secret,omitempty"`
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
type Client struct {
	ID ContextID
	// server is set for a tool that runs in the hook's own runner, and so needs no socket.
	server *Server
}

// View implements Session.
func (c Client) View(part Part) (UnitView, error) { return ask[UnitView](c, request{View: part}) }

// Relation implements Session.
func (c Client) Relation(query RelationQuery) (*RelationView, error) {
	return ask[*RelationView](c, request{Relation: &query})
}

// Secret implements Session.
func (c Client) Secret(query secret.Query) (unitstate.SecretContent, error) {
	return ask[unitstate.SecretContent](c, request{Secret: &query})
}

// Changes implements Session.
func (c Client) Changes() ([]Change, error) { return ask[[]Change](c, request{}) }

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

// ask makes a call whose answer is a Value.
func ask[T any](c Client, req request) (value T, err error) {
	answer, err := c.call(req)
	if err == nil {
		err = json.Unmarshal(answer.Value, &value)
	}
	return value, err
}

func (c Client) call(req request) (response, error) {
	var answer response
	question, err := json.Marshal(req)
	if err != nil {
		return answer, err
	}
	reply, err := c.exchange(question)
	switch {
	case err != nil:
		return answer, err
	case json.Unmarshal(reply, &answer) != nil:
		return answer, c.ended()
	case answer.Error != "":
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}

// exchange sends an encoded request, and returns whatever comes back.
func (c Client) exchange(question []byte) ([]byte, error) {
	if c.server != nil {
		var reply bytes.Buffer
		c.server.respond(bytes.NewReader(question), &reply)
		return reply.Bytes(), nil
	}
	conn, err := relay.Dial(c.ID.Socket())
	if errors.Is(err, relay.ErrNoRunner) {
		return nil, c.ended()
	} else if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.Write(question); err != nil {
		return nil, c.ended()
	}
	reply, _ := io.ReadAll(conn) // A reply that is cut short does not decode.
	return reply, nil
}

func (c Client) ended() error {
	return fmt.Errorf("the hook of context %q has ended, so its tools are refused\n"+
		"from a daemon, unset JUJU_CONTEXT_ID and use: juju-exec %s COMMAND", c.ID, c.ID.Unit())
}
