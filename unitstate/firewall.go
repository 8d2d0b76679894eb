package unitstate

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"portcullis/unitstate/policy"
	"portcullis/unitstate/ports"
)

// Firewall is the stored firewall: whether it is on, and its policy.
type Firewall struct {
	// Backend names the enabled backend. Empty means that nothing is enforced.
	Backend string `json:"backend,omitempty"`
	// Mark is the bit of the packet mark that the ufw backend uses. Zero means its default.
	Mark uint32 `json:"mark,omitempty"`
	// Policy is what "firewall load" stored. Rollback restores it as a whole.
	Policy StoredPolicy `json:"policy,omitzero"`
	// Pending is the change that waits for "firewall confirm", if any. It is
	// kept out of what the host restores at boot.
	Pending *Pending `json:"pending,omitempty"`
}

// StoredPolicy is the loaded policy, and what must be known of it without reading its blob.
type StoredPolicy struct {
	// Digest names the policy's blob. Empty means that none was loaded.
	Digest Digest `json:"digest,omitempty"`
	// Spaces lists the spaces that the policy trusts, sorted.
	Spaces []string `json:"spaces,omitempty"`
	// Names has every DNS name of the policy, with the addresses that it last
	// resolved to, sorted. A name that has never resolved has none.
	Names map[string][]netip.Addr `json:"names,omitempty"`
}

// Enabled reports whether the firewall is on.
func (f Firewall) Enabled() bool { return f.Backend != "" }

func (p StoredPolicy) addFacts(fs *facts) {
	for _, name := range slices.Sorted(maps.Keys(p.Names)) {
		for _, addr := range p.Names[name] {
			fs.add(fmt.Sprintf("address %s of %s", addr, name), "")
		}
	}
}

// Bindings returns the addresses behind the stored policy's spaces and DNS names.
func (s *State) Bindings() policy.Bindings {
	bindings := policy.Bindings{Names: s.Firewall.Policy.Names, Spaces: map[string][]netip.Prefix{}}
	for _, name := range s.Firewall.Policy.Spaces {
		bindings.Spaces[name] = s.Spaces[name]
	}
	return bindings
}

// PolicyID identifies the compiled form of the stored policy, without reading its blob.
func (s *State) PolicyID() string {
	return policy.SetsID(string(s.Firewall.Policy.Digest), s.Bindings())
}

// FirewallUnits returns what the units ask of the firewall, on a host whose sshd listens on sshPorts.
func (s *State) FirewallUnits(sshPorts []uint16) policy.Units {
	units := policy.Units{SSHPorts: sshPorts}
	ingress, guards := s.Ingress(), s.Guards()
	units.Exposed, units.Guarded = slices.Grow(units.Exposed, len(ingress)), slices.Grow(units.Guarded, len(guards))
	var networks []netip.Prefix
	for i, open := range ingress {
		if i == 0 || !slices.Equal(open.Sources, ingress[i-1].Sources) {
			networks = open.Networks()
		}
		units.Exposed = append(units.Exposed, policy.UnitRange{Unit: open.Unit, Service: serviceOf(open.Range), Sources: networks})
	}
	for _, guard := range guards {
		units.Guarded = append(units.Guarded, policy.UnitRange{Unit: guard.Unit, Service: serviceOf(guard.Range)})
	}
	return units
}

func serviceOf(r ports.Range) policy.Service {
	return policy.Service{Protocol: policy.Protocol(r.Protocol), Ports: policy.PortRange{From: r.From, To: r.To}}
}

// Policy returns the policy in a blob, or an empty one if digest is empty.
func (s *Store) Policy(digest Digest) (*policy.Policy, error) {
	if digest == "" {
		return &policy.Policy{}, nil
	}
	data, err := s.Blob(digest)
	if err != nil {
		return nil, err
	}
	return policy.Decode(data)
}
