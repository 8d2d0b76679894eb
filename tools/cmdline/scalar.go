package cmdline

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate"
)

// Scalar is a JSON value, most often a string, number or boolean, that keeps its
// type in every output format. Empty is null.
type Scalar json.RawMessage

// MarshalJSON implements json.Marshaler.
func (s Scalar) MarshalJSON() ([]byte, error) {
	if len(s) == 0 {
		return []byte("null"), nil
	}
	return s, nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(data []byte) error { return (*json.RawMessage)(s).UnmarshalJSON(data) }

// MarshalYAML implements yaml.Marshaler.
func (s Scalar) MarshalYAML() (any, error) {
	data, err := s.MarshalJSON()
	switch data[0] {
	case '"':
		return unitstate.ConfigText(data), err
	case '{':
		var object map[string]Scalar
		err = json.Unmarshal(data, &object)
		return object, err
	case '[':
		var list []Scalar
		err = json.Unmarshal(data, &list)
		return list, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(data)}, err
}

// Smart returns the value as Juju's hook tools print it alone: a string has no
// quotes, booleans have a capital, and null is empty.
func (s Scalar) Smart() string {
	switch string(s) {
	case "true":
		return "True"
	case "false":
		return "False"
	}
	return unitstate.ConfigText(json.RawMessage(s))
}
