// Package backend says what a host firewall backend is, and chooses one.
//
// One nftables table holds every verdict on every backend: see package
// nftables. A front end such as ufw drops what it has not been told to accept,
// so packages ufw and firewalld wrap that table and also make their front end
// let the allowed packets through.
package backend

import (
	"context"
	"fmt"
	"slices"

	"portcullis/unitstate/policy"
)

// The names of the backends.
const (
	NFTables  = "nftables"
	UFW       = "ufw"
	Firewalld = "firewalld"
)

// Plan is what should be in force. It has two halves, so that a port can be
// opened without a look at a policy of a million addresses.
type Plan struct {
	Units policy.UnitSets
	// PolicyID identifies what Policy returns: equal IDs mean equal content.
	PolicyID string
	// Policy loads the operator's half. It is slow the first time that it is called.
	Policy func() (Policy, error)
	// Mark is the bit of the packet mark that is set on allowed packets, or 0 for none.
	Mark uint32
	// Audit asks for every verdict to be counted and logged, and none to be carried
	// out: the table drops nothing, and a front end's backend converges only the table.
	Audit bool

	// UnitsOnly promises that a plan with this PolicyID, Mark and Audit was put in force
	// whole. A backend may then leave all else unchecked.
	UnitsOnly bool
	// UDPListeners returns the ports on which the host's programs take datagrams from
	// anyone. It is called only when the table is made, and may be nil.
	UDPListeners func() []uint16
	// Undone is what a reboot should bring in place of a Provisional plan, or nil
	// if that is no firewall. Only its Units, PolicyID, Mark and Audit are read.
	Undone *Plan
	Options
}

// Options say how a change is made.
type Options struct {
	// DryRun asks for the changes to be listed and not made.
	DryRun bool
	// Provisional marks a change that a reboot should undo, so it is kept
	// out of the ruleset that is loaded at boot.
	Provisional bool
	// Warn is told of what goes ahead but may do harm, or may not work. It is never nil.
	Warn func(format string, args ...any)
}

// Policy is the operator's policy, and what its names stand for.
type Policy struct {
	Written  *policy.Policy
	Bindings policy.Bindings
	// Links says what the ingress and egress names of forward rules stand for: any
	// one of the links listed. A name that is not here is an interface's.
	Links map[string][]Link
}

// Allows returns a policy without its denies, so that a long blocklist is not compiled for nothing.
func Allows(p *policy.Policy) *policy.Policy {
	allows := *p
	allows.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return r.Action != policy.Allow })
	return &allows
}

// Link is a way into or out of the host for forwarded packets.
type Link struct {
	// Interfaces lists the link's interfaces or, with Others, all that are not its own.
	// A name that ends in "*" stands for all that begin so.
	Interfaces []string
	Others     bool
	// IPv4 and IPv6 hold the addresses on the far side. A nil set means that
	// the link carries nothing of that family.
	IPv4, IPv6 *policy.AddressSet
}

// Change is one way in which the machine differs, or differed, from a plan.
type Change struct {
	// Object is what differs, such as "table inet portcullis" or a file's path.
	Object string `json:"object" yaml:"object"`
	// Action is what removes the difference, such as "create" or "add 80 to set guarded_tcp".
	Action string `json:"action" yaml:"action"`
}

func (c Change) String() string { return c.Object + ": " + c.Action }

// Presence is how far a firewall is in use on the host.
type Presence int

// A firewall that is Stopped is installed but filters nothing.
const (
	Absent Presence = iota
	Stopped
	Running
)

// Backend puts plans in force through one kind of host firewall. It never starts
// or stops that firewall, and never changes a rule that it did not write.
// Callers must not change the machine through two backends at once.
type Backend interface {
	Name() string
	// Detect reports whether the backend's firewall is in use. It changes nothing.
	Detect(ctx context.Context) (Presence, error)
	// Check refuses a plan that the backend cannot express. It changes nothing.
	Check(ctx context.Context, plan Plan) error
	// Converge makes the machine follow the plan, and lists what that took:
	// nothing, if it did already. Verdicts change all at once or not at all, except that
	// where ports move between sets, those that open do so a moment before others shut.
	Converge(ctx context.Context, plan Plan) ([]Change, error)
	// Remove takes away what the backend wrote. A front end's backend leaves the
	// table, which belongs to the nftables backend.
	Remove(ctx context.Context, options Options) ([]Change, error)
}

// Unfinished adds the next step to an error that leaves converging to be done again.
func Unfinished(err error) error {
	return fmt.Errorf("%w\nfix the cause, then run: portcullis sync", err)
}

// Refuse returns an error for the part of a policy that was written at origin.
func Refuse(origin policy.Origin, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if origin.File == "" {
		return err
	}
	return fmt.Errorf("%s: %w", origin, err)
}
