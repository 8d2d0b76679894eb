package unitstate

import (
	"errors"
	"time"

	"portcullis/unitstate/diag"
)

// Change is one request to change the state. Package txn commits it.
type Change struct {
	Kind Kind
	// Reason names the command or hook for people to read in the history. It
	// must hold no secret, and no code may depend on its wording.
	Reason string
	Edit   Edit
	// AlwaysStore makes a commit even if Edit changes nothing.
	AlwaysStore bool
}

// Edit changes a state in memory. It runs under the commit lock, so it must be
// brief: large inputs are read, checked and stored as blobs beforehand. It may
// be tried on more than one state. If it fails, the state is discarded.
type Edit func(*State) error

// Kind is what code may know about a change. It is stored with the commit.
type Kind string

// The kinds of change.
const (
	// Ordinary may affect any part of the machine.
	Ordinary Kind = ""
	// Note records what has happened elsewhere, such as a hook's failure. No converge follows.
	Note Kind = "note"
	// Rollback takes back an earlier change to exposure, spaces or the firewall policy.
	Rollback Kind = "rollback"
	// SetOverrides applies or clears policy overrides that have no charm.
	SetOverrides Kind = "overrides"

	// SetFirewall changes the firewall's policy or releases a range.
	SetFirewall Kind = "firewall"
	// SetBackend turns the firewall on or off.
	SetBackend Kind = "backend"
	// Confirm keeps an unconfirmed change, and Expire takes one back.
	Confirm Kind = "confirm"
	Expire  Kind = "expire"
	// FollowDNS stores new addresses for the policy's names. They may rotate every
	// minute, so a run of these is one generation and crowds nothing out of the history.
	FollowDNS Kind = "dns"
	// FollowModel stores, or forgets, what a Juju model asks of the firewall.
	FollowModel Kind = "model"

	// Sync stores nothing, and only converges. SyncRetry also tries again with
	// files that took a service down.
	Sync      Kind = "sync"
	SyncRetry Kind = "sync-retry"
)

// FirewallOnly reports whether a change of this kind can affect nothing but the firewall.
func (k Kind) FirewallOnly() bool {
	return k == SetFirewall || k == SetBackend || k == Confirm || k == Expire || k == FollowDNS || k == FollowModel
}

// Thorough reports whether converging should also look for drift and
// leftovers, which costs more than a port call should pay.
func (k Kind) Thorough() bool { return k == Sync || k == SyncRetry || k == SetBackend }

// Commit says when and why a state was stored.
type Commit struct {
	// Generation counts commits from 1. It is 0 when nothing is stored yet.
	Generation uint64    `json:"generation"`
	Time       time.Time `json:"time"`
	Kind       Kind      `json:"kind,omitempty"`
	Reason     string    `json:"reason"`
}

// Next returns the commit that stores change after c.
func (c Commit) Next(change Change, now time.Time) Commit {
	if change.Kind != FollowDNS || c.Kind != FollowDNS {
		c.Generation++
	}
	return Commit{Generation: c.Generation, Time: now.UTC().Truncate(time.Second), Kind: change.Kind, Reason: change.Reason}
}

// Result is what a commit stored, and how far the machine follows it.
type Result struct {
	// Before and After are the state on either side of the edit.
	Before, After *State
	// Stored is false for a dry run, and for an edit that changed nothing.
	Stored bool
	Outcome
}

// Err returns the outcome's errors. After a disk fault it adds that the change is stored.
func (r Result) Err() error { return diag.AfterDiskFault(r.Outcome.Err(), "the change is stored") }

// Outcome is how a converge ended.
type Outcome struct {
	// Changed is set if the machine was changed or, in a Result, the state was.
	// In a dry run it says whether they would be.
	Changed bool
	// NotInForce is why some of the state could not be put in force. The part
	// that failed is as it was, and status shows this until a converge succeeds.
	NotInForce error
	// Refused is stored input that was found to be bad, such as a policy ZIP. It
	// fails the command that brought it, and later commands go on without it.
	Refused error
}

// Err returns nil if the machine follows all of the state.
func (o Outcome) Err() error { return errors.Join(o.Refused, o.NotInForce) }
