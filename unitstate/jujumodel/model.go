// Package jujumodel turns a Juju model into what one machine's firewall must
// know of it. It is pure: it reads no file, clock or network.
package jujumodel

import (
	"fmt"
	"net/netip"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// Model is the part of a Juju model that bears on any machine's firewall. Every
// list in it is sorted, so its JSON changes only when something that matters does.
type Model struct {
	Name string `json:"name"`
	// Machines has containers too, by ID.
	Machines     map[string]Machine     `json:"machines"`
	Applications map[string]Application `json:"applications,omitempty"`
	// Spaces has only the spaces that something is exposed to.
	Spaces expose.Spaces `json:"spaces,omitempty"`
}

// Machine is a machine or a container.
type Machine struct {
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Units maps each unit here, principal or subordinate, to its open ranges.
	Units map[string][]ports.Range `json:"units,omitempty"`
}

// Application is what an application's units share.
type Application struct {
	Exposure expose.Settings `json:"exposure,omitempty"`
	// Endpoints is left out unless the application is exposed.
	Endpoints []string `json:"endpoints,omitempty"`
	// Related names the applications whose units this one's can see on other
	// machines. With a peer relation, its own name is among them.
	Related []string `json:"related,omitempty"`
	// Offered is set if other models may relate to it.
	Offered bool `json:"offered,omitempty"`
	// Error is why the controller could not describe it. Its units are then missing.
	Error string `json:"error,omitempty"`
}

// Trust says which machines of the model may reach every port.
type Trust string

const (
	// TrustModel admits all of them, as a cloud's security groups do.
	TrustModel Trust = "model"
	// TrustRelated admits those with a unit related to, or a peer of, a unit on this machine.
	TrustRelated Trust = "related"
)

// ParseTrust reads the name of a Trust.
func ParseTrust(text string) (Trust, error) {
	if trust := Trust(text); trust == TrustModel || trust == TrustRelated {
		return trust, nil
	}
	return "", fmt.Errorf("%q is not a kind of trust; use %s or %s", text, TrustModel, TrustRelated)
}
