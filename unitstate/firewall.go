package unitstate

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// Firewall is the stored firewall: whether it is on, and its policy.
type Firewall struct {
	// Backend names the enabled backend. Empty means that nothing is enforced.
	Backend string `json:"backend,omitempty"`
	// Audit is set if the enabled firewall only logs what it would shut out.
	Audit bool `json:"audit,omitempty"`
	// Mark is the bit of the packet mark that the ufw backend uses. Zero means its default.
	Mark uint32 `json:"mark,omitempty"`
	// Policy is what "firewall load" stored. A rollback restores it as a whole.
	Policy StoredPolicy `json:"policy,omitzero"`
	// Model is the Juju model that "follow" stored.
	Model FollowedModel `json:"model,omitzero"`
	// Unconfirmed is the change that waits for "firewall confirm", if any. It is
	// kept out of what the host restores at boot.
	Unconfirmed *Unconfirmed `json:"pending,omitempty"`
}

// StoredPolicy is the loaded policy, and what must be known of it without reading its blob.
type StoredPolicy struct {
	// Digest names the policy's blob. Empty means that none was loaded.
	Digest Digest `json:"digest,omitempty"`
	// Outline identifies all of the policy but what its lists hold. It is empty if it has no lists.
	Outline string `json:"outline,omitempty"`
	// Spaces lists the spaces that the policy trusts, sorted.
	Spaces []string `json:"spaces,omitempty"`
	// Names has every DNS name of the policy, with the addresses that it last
	// resolved to, sorted. A name that has never resolved has none.
	Names map[string][]netip.Addr `json:"names,omitempty"`
}

// Enabled reports whether the firewall is on.
func (f Firewall) Enabled() bool { return f.Backend != "" }

// Enforces reports whether the firewall is on and carries out its verdicts.
func (f Firewall) Enforces() bool { return f.Enabled() && !f.Audit }

func (p StoredPolicy) addFacts(fs *facts) {
	for _, name := range slices.Sorted(maps.Keys(p.Names)) {
		for _, addr := range p.Names[name] {
			fs.add(fmt.Sprintf("address %s of %s", addr, name), "")
		}
	}
}
