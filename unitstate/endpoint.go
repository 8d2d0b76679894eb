package unitstate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
)

// Role is an endpoint's side of a relation, by the key that declares it in metadata.yaml.
type Role string

// The roles. An extra binding names a network, and takes part in no relation.
const (
	Provider     Role = "provides"
	Requirer     Role = "requires"
	Peer         Role = "peers"
	ExtraBinding Role = "extra-bindings"
)

// Scope says which units of a relation see each other.
type Scope string

// In a relation of ContainerScope, a unit sees only its own principal or subordinates.
const (
	GlobalScope    Scope = ""
	ContainerScope Scope = "container"
)

// Endpoint is a name on which a charm opens ports and makes relations.
type Endpoint struct {
	Name string `json:"name"`
	// Role is empty where only the name is known, as when a real Juju lists a port on it.
	Role      Role   `json:"role,omitempty"`
	Interface string `json:"interface,omitempty"`
	Scope     Scope  `json:"scope,omitempty"`
	// Limit is the most relations that it may have, or 0 for any number.
	Limit int `json:"limit,omitempty"`
}

// UnmarshalJSON also reads an endpoint's bare name, as format 1 stored it.
func (e *Endpoint) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &e.Name)
	}
	type fields Endpoint
	return json.Unmarshal(data, (*fields)(e))
}

// Endpoints is a charm's endpoints, sorted by name.
type Endpoints []Endpoint

func (es Endpoints) search(name string) (int, bool) {
	return slices.BinarySearchFunc(es, name, func(e Endpoint, name string) int { return strings.Compare(e.Name, name) })
}

// Has reports whether one of them has that name.
func (es Endpoints) Has(name string) bool {
	_, found := es.search(name)
	return found
}

// With returns the endpoints and e, unless one has its name already.
func (es Endpoints) With(e Endpoint) Endpoints {
	i, found := es.search(e.Name)
	if found {
		return es
	}
	return slices.Insert(slices.Clip(es), i, e)
}

// Names returns their names.
func (es Endpoints) Names() []string {
	var names []string
	for _, e := range es {
		names = append(names, e.Name)
	}
	return names
}

// CheckEndpoints returns an error for the first name that is no endpoint of the charm.
func (c Charm) CheckEndpoints(names []string) error {
	for _, name := range names {
		if c.Endpoints.Has(name) {
			continue
		}
		known := c.Endpoints.Names()
		fix := fmt.Sprintf("charm %q has no endpoints; leave out --endpoints", c.Name)
		if len(known) > 0 {
			fix = fmt.Sprintf("charm %q has: %s", c.Name, strings.Join(known, ", "))
		}
		if near := diag.Nearest(name, known); near != "" {
			fix += fmt.Sprintf("; did you mean %q?", near)
		}
		return diag.Hinted(fmt.Errorf("endpoint %q not found", name), fix)
	}
	return nil
}
