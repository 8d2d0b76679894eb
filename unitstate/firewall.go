package unitstate

// Firewall is the stored firewall: whether it is on, and its policy.
type Firewall struct {
	// Backend names the enabled backend. Empty means that nothing is enforced.
	Backend string `json:"backend,omitempty"`
	// Policy is what "firewall load" stored. Rollback restores it as a whole.
	Policy StoredPolicy `json:"policy,omitzero"`
	// Pending is the change that waits for "firewall confirm", if any. While
	// there is one, what the host restores at boot stays as it was before it.
	Pending *Pending `json:"pending,omitempty"`
}

// StoredPolicy is the loaded policy, and what must be known of it without reading its blob.
type StoredPolicy struct {
	// Digest names the policy's blob. Empty means that none was loaded.
	Digest Digest `json:"digest,omitempty"`
}

// Enabled reports whether the firewall is on.
func (f Firewall) Enabled() bool { return f.Backend != "" }
