package firewall

import (
	"context"
	"fmt"
	"net"

	"portcullis/render/firewall/undotimer"
	"portcullis/unitstate"
	"portcullis/unitstate/ports"
)

// Committer is the way to change the state: a *txn.Committer.
type Committer interface {
	Commit(context.Context, unitstate.Change) (unitstate.Result, error)
	Converge(context.Context, unitstate.Kind) unitstate.Outcome
}

// Admin makes the operator's changes to the firewall. Where a method returns a
// result beside an error, the change is stored but not wholly in force.
type Admin struct {
	Enforcer  *Enforcer
	Committer Committer
	Timer     undotimer.Timer
	// Resolver looks up the policy's DNS names. Nil means the system's.
	Resolver *net.Resolver
	Safety   Safety
}

// Release stops guarding a range that no unit has open any more, and reports whether any of it was guarded.
func (a *Admin) Release(ctx context.Context, r ports.Range) (released bool, err error) {
	result, err := a.Committer.Commit(ctx, unitstate.Change{
		Kind: unitstate.SetFirewall, Reason: fmt.Sprint("firewall release ", r),
		Edit: func(state *unitstate.State) (err error) {
			released, err = state.Release(r)
			return err
		},
	})
	if err != nil {
		return false, err
	}
	warnIfNotEnforced(a.Enforcer, result.After)
	return released, result.Err()
}
