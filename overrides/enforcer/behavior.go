package enforcer

import (
	"slices"

	"portcullis/overrides/oslo"
)

// Version is a release's numbers, most significant first. Nil, for one that is
// not known, is older than any.
type Version []int

// AtLeast reports whether v is the release with these numbers, or a later one.
func (v Version) AtLeast(numbers ...int) bool { return slices.Compare(v, Version(numbers)) >= 0 }

// Behavior is how the rules are enforced. The zero Behavior is that of Horizon 23.
type Behavior struct {
	oslo.Options
	// EnforceScope makes a rule's scope_types count.
	EnforceScope bool
	// API is true for a service itself, and false for Horizon.
	API bool
	// Partial says that the service's own defaults were not at hand, so that it
	// may define rules that are missing here.
	Partial bool
	// Horizon is the dashboard's version.
	Horizon Version
	// AdminRoles are those that make a Horizon user an administrator. None means "admin".
	AdminRoles []string
}

// OsloBehavior returns what a version of oslo.policy does unless told otherwise.
func OsloBehavior(version Version) Behavior {
	return Behavior{
		Options:      oslo.Options{NewDefaults: version.AtLeast(4, 4), IgnoreOldText: version.AtLeast(5)},
		EnforceScope: version.AtLeast(4, 4),
	}
}

// AlwaysEnforcesScope reports whether a version of oslo.policy has lost the option enforce_scope.
func AlwaysEnforcesScope(osloPolicy Version) bool { return osloPolicy.AtLeast(6) }

// HorizonBehavior returns what a version of Horizon does on a version of oslo.policy.
func HorizonBehavior(horizon, osloPolicy Version) Behavior {
	if osloPolicy == nil && horizon.AtLeast(25) {
		osloPolicy = Version{4, 4} // That came out with it.
	}
	b := OsloBehavior(osloPolicy)
	// Until 25.1 Horizon took the library's defaults. Since then it turns both off.
	if b.Horizon = horizon; horizon.AtLeast(25, 1) {
		b.NewDefaults, b.EnforceScope = false, AlwaysEnforcesScope(osloPolicy)
	}
	return b
}

// horizonPassesOtherScopes reports whether this is a Horizon that has no
// domain_id in its credentials, and allows whatever is meant for another scope.
func (b Behavior) horizonPassesOtherScopes() bool { return b.Horizon.AtLeast(26, 1) }
