package unitstate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
)

// maxInline is the largest Lazy value that stays in the state file. A file of
// its own would cost more than reading it with every call does.
const maxInline = 512

// Lazy is a value that port calls do not need, such as what a unit has stored.
// The state holds its digest and the value is a blob, so one unit's data never
// slows another's calls. A Lazy never changes; the zero one holds the zero T.
type Lazy[T any] struct{ Content }

// NewLazy returns a Lazy that holds value, which must be a map or list that JSON can encode.
func NewLazy[T any](value T) Lazy[T] {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	var lazy Lazy[T]
	lazy.set(data)
	return lazy
}

// Load returns a copy of the value, reading its blob if need be.
func (l Lazy[T]) Load() (value T, err error) {
	data := l.data
	if data == nil && l.blob != "" {
		data, err = l.read(l.blob)
	}
	if data != nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// Content is a Lazy of any type, as the store sees it.
type Content struct {
	data []byte // JSON; nil if the value is empty, or is only in its blob
	blob Digest // empty if the value is inline
	read func(Digest) ([]byte, error)
}

func (c *Content) set(data []byte) {
	switch string(data) {
	case "null", "{}", "[]":
		return
	}
	if c.data = data; len(data) > maxInline {
		c.blob = DigestOf(data)
	}
}

// Blob returns the digest of the value's blob, or "" if it is inline.
func (c Content) Blob() Digest { return c.blob }

// Unsaved returns what the store must put in the value's blob before it commits, or nil.
func (c Content) Unsaved() []byte {
	if c.blob == "" {
		return nil
	}
	return c.data
}

// Saved tells a value that its blob is in the store, and how to read it.
func (c *Content) Saved(read func(Digest) ([]byte, error)) {
	// An empty value stays zero, or the struct that holds it would no longer be left out of the state.
	if c.blob != "" {
		c.data, c.read = nil, read
	}
}

// Readable reports whether Load would find the value.
func (c Content) Readable() bool {
	if c.data != nil || c.blob == "" {
		return true
	}
	_, err := c.read(c.blob)
	return err == nil
}

// IsZero reports whether the value is empty.
func (c Content) IsZero() bool { return c.data == nil && c.blob == "" }

// Equal reports whether two values are the same, without reading either.
func (c Content) Equal(other Content) bool {
	return c.blob == other.blob && (c.blob != "" || bytes.Equal(c.data, other.data))
}

// MarshalJSON writes the digest of the value's blob, or else the value itself.
func (c Content) MarshalJSON() ([]byte, error) {
	switch {
	case c.blob != "":
		return fmt.Appendf(nil, "%q", c.blob), nil
	case c.data == nil:
		return []byte("null"), nil
	}
	return c.data, nil
}

// UnmarshalJSON reads a digest, or an inline value of any size: format 1 had no others.
func (c *Content) UnmarshalJSON(data []byte) error {
	if *c = (Content{}); data[0] == '"' {
		return json.Unmarshal(data, &c.blob)
	}
	c.set(bytes.Clone(data))
	return nil
}

// Contents yields every Lazy in the state, with the name of the application or
// unit that has it, or "" for the followed model.
func Contents(s *State) iter.Seq2[string, *Content] {
	return func(yield func(string, *Content) bool) {
		each := func(owner string, contents ...*Content) bool {
			for _, content := range contents {
				if !yield(owner, content) {
					return false
				}
			}
			return true
		}
		if !each(SecretsOwner, &s.Secrets.Content) || !eachRelationData(s, yield) {
			return
		}
		if waiting := s.Firewall.Unconfirmed; !each("", &s.Firewall.Model.Hosts.Content) || waiting != nil && !each("", &waiting.Earlier.Firewall.Model.Hosts.Content) {
			return
		}
		for name, app := range s.Applications {
			if !each(name, &app.Charm.Options.Content, &app.Config.Content, &app.LeaderSettings.Content) {
				return
			}
		}
		for name, unit := range s.Units {
			if !each(name, &unit.Values.Content, &unit.Related.Content, &unit.CharmState.Content) || unit.Applied != nil && !each(name, &unit.Applied.Config.Content) {
				return
			}
		}
	}
}
