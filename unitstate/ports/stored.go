package ports

import (
	"encoding/json"
	"slices"
	"strings"
)

// list is stored as one text, "80/tcp 443/tcp". Every port call reads and writes
// all ranges, and a JSON value for each would be most of its work with a thousand.
type list []Range

func (l list) MarshalText() (text []byte, _ error) {
	for i, r := range l {
		if i > 0 {
			text = append(text, ' ')
		}
		text = r.appendTo(text)
	}
	return text, nil
}

func (l *list) UnmarshalText(text []byte) error {
	*l = make(list, 0, 1+strings.Count(string(text), " "))
	for word := range strings.SplitSeq(string(text), " ") {
		r, err := Parse(word)
		if err != nil {
			return err
		}
		*l = append(*l, r)
	}
	return nil
}

// storedEntry is consecutive entries that have the same endpoints.
type storedEntry struct {
	Ranges    list     `json:"range"`
	Endpoints []string `json:"endpoints"`
}

// MarshalJSON implements json.Marshaler.
func (o Opened) MarshalJSON() ([]byte, error) {
	var stored []storedEntry
	for i, e := range o {
		if i == 0 || !slices.Equal(e.Endpoints, o[i-1].Endpoints) {
			stored = append(stored, storedEntry{Endpoints: e.Endpoints})
		}
		last := &stored[len(stored)-1]
		last.Ranges = append(last.Ranges, e.Range)
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements json.Unmarshaler. Entries may share their Endpoints.
func (o *Opened) UnmarshalJSON(data []byte) error {
	var stored []storedEntry
	err := json.Unmarshal(data, &stored)
	*o = nil
	for _, e := range stored {
		*o = slices.Grow(*o, len(e.Ranges))
		for _, r := range e.Ranges {
			*o = append(*o, Entry{Range: r, Endpoints: slices.Clip(e.Endpoints)})
		}
	}
	return err
}

// MarshalJSON implements json.Marshaler.
func (s Set) MarshalJSON() ([]byte, error) {
	if len(s) == 0 {
		return []byte("[]"), nil
	}
	return json.Marshal([]list{list(s)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Set) UnmarshalJSON(data []byte) error {
	var stored []list
	err := json.Unmarshal(data, &stored)
	*s = Set(slices.Concat(stored...))
	return err
}
