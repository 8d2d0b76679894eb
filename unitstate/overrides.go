package unitstate

import (
	"maps"
	"slices"
)

// Horizon is the key in Overrides for the dashboard. Any other is a project
// with a policy.d of its own, such as "nova".
const Horizon = "horizon"

// Overrides is the policy overrides that were applied with no charm.
type Overrides map[string]Applied

// Applied is the last good archive that was applied to one target.
type Applied struct {
	Accepted
	// AllowProtected lets it override admin_required and cloud_admin.
	AllowProtected bool `json:"allow-protected,omitempty"`
	// Refused is why a later archive was not taken, until another is.
	Refused string `json:"refused,omitempty"`
}

// Accepted is an archive of overrides that passed its check.
type Accepted struct {
	// Source is what messages call the archive: its path, or its resource's file name.
	Source  string `json:"source"`
	Archive Digest `json:"archive"`
	// Basis identifies what it was checked against. While that stays the same,
	// so does the result.
	Basis string `json:"basis"`
	// Staged is the blob of the files that it gave.
	Staged Digest `json:"staged"`
	Files  int    `json:"files"`
	Rules  int    `json:"rules"`
}

// Targets lists the keys in order.
func (o Overrides) Targets() []string { return slices.Sorted(maps.Keys(o)) }

// With returns the overrides with applied in force for the target, or with none if it is nil.
func (o Overrides) With(target string, applied *Applied) Overrides {
	next := Overrides{}
	maps.Copy(next, o)
	if delete(next, target); applied != nil {
		next[target] = *applied
	}
	return next
}

func (o Overrides) addFacts(fs *facts) {
	for _, target := range o.Targets() {
		fs.add(target+" overrides", o[target].Source+" "+o[target].Archive.Short())
	}
}
