package unitstate

// Overrides is the policy overrides that were applied with no charm.
type Overrides struct {
	// Horizon is the ZIP for the dashboard. Empty means none.
	Horizon Digest `json:"horizon,omitempty"`
}
