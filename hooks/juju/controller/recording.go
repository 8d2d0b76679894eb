package controller

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"portcullis/hooks/juju"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/ports"
	"portcullis/unitstate/textfile"
)

// MaxSize is the most bytes that a reply or a recording may have. A model of
// 1,000 machines and 5,000 units takes about a tenth of it.
const MaxSize = 64 << 20

// Recording is a file of a controller's replies, with what the local units say of their ports.
type Recording struct {
	Replies
	// Ports has the lines of each unit's "opened-ports --endpoints".
	Ports map[string][]string `json:"ports"`
}

// RecordAgain is the fix for a recording that cannot be used.
const RecordAgain = "record it again with: portcullis follow --record FILE"

// NewRecording returns the recording of these replies and lists of ports.
func NewRecording(replies *Replies, listed map[string]ports.Opened) *Recording {
	r := &Recording{Replies: *replies, Ports: map[string][]string{}}
	for unit, opened := range listed {
		r.Ports[unit] = []string{}
		for _, open := range opened {
			r.Ports[unit] = append(r.Ports[unit], open.String())
		}
	}
	return r
}

// ReadRecording reads the file at path. Its error is a diag.Problem.
func ReadRecording(path string) (*Recording, error) {
	text, err := textfile.ReadFile(path, MaxSize)
	if err != nil {
		return nil, err
	}
	r := &Recording{}
	if err := json.Unmarshal(text, r); err != nil {
		cause, offset := jsonFault(text, err)
		return nil, diag.Problem{File: path, Line: 1 + bytes.Count(text[:offset], []byte("\n")), Cause: "the recording " + cause, Fix: RecordAgain}
	}
	return r, nil
}

// jsonFault says in words why text could not be decoded, and where.
func jsonFault(text []byte, err error) (cause string, offset int64) {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Sprintf("has an unexpected %s in %q", wrong.Value, strings.TrimPrefix(wrong.Field, "Replies.")), wrong.Offset
	}
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	switch {
	case !ok:
		return "is not a JSON object", 0
	case len(bytes.TrimSpace(text)) == 0:
		return "is empty", 0
	case syntax.Offset == int64(len(text)):
		return "is cut off", syntax.Offset
	}
	return "is not JSON: " + syntax.Error(), syntax.Offset
}

// Listed returns each unit's ports, with their endpoints.
func (r *Recording) Listed() (map[string]ports.Opened, error) {
	listed := make(map[string]ports.Opened, len(r.Ports))
	for unit, lines := range r.Ports {
		var err error
		if listed[unit], err = juju.ParseListing(strings.Join(lines, "\n")); err != nil {
			return nil, fmt.Errorf("the ports of %s: %w", unit, err)
		}
	}
	return listed, nil
}

// Encode returns the file's content.
func (r *Recording) Encode() ([]byte, error) {
	text, err := json.MarshalIndent(r, "", " ")
	return append(text, '\n'), err
}
