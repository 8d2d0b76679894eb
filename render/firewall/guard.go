package firewall

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/jujuagent"
	"portcullis/render/firewall/lockout"
	"portcullis/render/firewall/sockets"
	"portcullis/render/firewall/undotimer"
	"portcullis/unitstate"
	"portcullis/unitstate/undo"
)

// LimitsGuard refuses ports and exposure that the backend could not enforce.
type LimitsGuard struct{ Enforcer *Enforcer }

// Check implements txn.Guard. It reads a policy only when a rollback brings one
// back, since load and enable check theirs before they take the commit lock.
func (g LimitsGuard) Check(ctx context.Context, change unitstate.Change, before, after *unitstate.State) error {
	oldPolicy := change.Kind == unitstate.Rollback && after.Firewall.Policy.Digest != before.Firewall.Policy.Digest
	limitsUnits := after.Firewall.Backend == backend.Firewalld
	if endsWait(change.Kind) || !after.Firewall.Enabled() || !oldPolicy && !limitsUnits {
		return nil
	}
	b, err := g.Enforcer.backends().named(after.Firewall.Backend)
	if err != nil {
		return err
	}
	plan := g.Enforcer.plan(after, nil)
	plan.UnitsOnly = !oldPolicy
	return b.Check(ctx, plan)
}

// endsWait reports whether a change confirms or undoes an unconfirmed one. No guard may stand in its way.
func endsWait(kind unitstate.Kind) bool { return kind == unitstate.Confirm || kind == unitstate.Expire }

// Safety is what the operator said about a change that might shut them out.
type Safety struct {
	// Force lets a change through that would lock somebody out.
	Force bool
	// ConfirmWithin, if not zero, has the change undone unless it is confirmed in time.
	ConfirmWithin time.Duration
	// ID is the name to give the unconfirmed change. It is random if empty.
	ID string
}

// LockoutGuard refuses a change that would shut the operator out, and starts
// the timer of one that must be confirmed. It serves the commits of one command.
type LockoutGuard struct {
	Enforcer *Enforcer
	Timer    undotimer.Timer
	Safety   Safety

	armed bool // an earlier commit of this command has started the timer
}

// Check implements txn.Guard. The timer is running before the change is stored,
// and so before any of it is enforced.
func (g *LockoutGuard) Check(ctx context.Context, change unitstate.Change, before, after *unitstate.State) error {
	if endsWait(change.Kind) {
		return nil
	}
	changed, waiting := undo.AccessChanged(after, before), after.Firewall.Unconfirmed
	if waiting != nil && changed && g.Safety.ConfirmWithin == 0 {
		return fmt.Errorf("an earlier change is waiting: %s; keep it with \"portcullis firewall confirm\", "+
			"undo it with \"portcullis rollback\", or add this change to it with --confirm-within", waiting)
	}
	if changed || len(after.Units) < len(before.Units) || unitstate.LostRemoteAccess(before, after) {
		if err := g.checkConnections(ctx, before, after); err != nil {
			return err
		}
	}
	switch {
	// A command that commits several times arms once, unless its time ran out meanwhile.
	case g.Safety.ConfirmWithin != 0 && (!g.armed || waiting == nil && changed):
		return g.arm(change.Reason, before, after)
	// The earlier release's timer cannot read the format that this commit stores.
	case waiting != nil && after.Outdated && !g.Enforcer.Store.DryRun():
		return g.startTimer(waiting.ID)
	}
	return nil
}

func (g *LockoutGuard) arm(reason string, before, after *unitstate.State) error {
	within, console := g.Safety.ConfirmWithin, g.Enforcer.Console
	if g.Enforcer.Store.DryRun() {
		console.Note("the change would be undone in %s unless confirmed", within)
		return nil
	}
	start, err := undotimer.Now()
	if err != nil {
		return err
	}
	if g.Safety.ID == "" {
		g.Safety.ID = rand.Text()
	}
	if err := g.startTimer(g.Safety.ID); err != nil {
		return err
	}
	g.armed = true
	undo.AwaitConfirmation(after, before, g.Safety.ID, reason, start.Add(within))
	what := "the change"
	if waiting := before.Firewall.Unconfirmed; waiting != nil {
		what = fmt.Sprintf("the change, with the unconfirmed %q before it,", waiting.Reason)
	}
	console.Note("%s is undone in %s, or at a reboot; to keep it, log in again and run: portcullis firewall confirm", what, within)
	return nil
}

func (g *LockoutGuard) startTimer(id string) error {
	if err := g.Timer.Start(id); err != nil {
		return fmt.Errorf("cannot start the timer that would undo the change, so nothing was changed: %w; fix the cause and try again", err)
	}
	return nil
}

// checkConnections refuses a change that would shut out the caller's SSH
// connection or, when it starts to enforce, any peer that is connected. Of a
// change that goes ahead, it names the peers that are shut out.
func (g *LockoutGuard) checkConnections(ctx context.Context, before, after *unitstate.State) error {
	if !before.Firewall.Enforces() && !after.Firewall.Enforces() {
		return nil
	}
	change, err := lockoutChange(ctx, g.Enforcer, before, after)
	switch {
	case err != nil && g.Safety.Force:
		return nil
	case err != nil:
		return fmt.Errorf("cannot tell whether this change would shut you out: %w; use --force to go ahead anyway", err)
	case !g.Safety.Force:
		if err := change.Check(ctx); err != nil {
			return err
		}
	}
	for _, warning := range change.Warnings(ctx) {
		g.Enforcer.Console.Warn("%s", warning)
	}
	return nil
}

func lockoutChange(ctx context.Context, e *Enforcer, before, after *unitstate.State) (change lockout.Change, err error) {
	if change.Sessions, err = sockets.Caller(); err != nil {
		return change, err
	}
	if change.Peers, err = sockets.Peers(); err != nil {
		return change, err
	}
	change.StartsEnforcing = !before.Firewall.Enforces() || after.Firewall.Model.Following() && !before.Firewall.Model.Following()
	if juju, _ := jujuagent.Needs(e.Root); len(change.Sessions)+len(change.Peers)+len(juju) == 0 {
		return change, nil // and no policy, however large, has been read
	}

	if before.Firewall.Enforces() {
		// An earlier policy that cannot be read must not stand in the way of replacing it.
		if in, err := e.Input(before); err == nil {
			change.Before = &in
		}
	}
	if after.Firewall.Enforces() {
		in, err := e.Input(after)
		if err != nil {
			return change, err
		}
		change.After, change.InZones = &in, e.zoning(ctx, after)
	}
	if used, err := e.backends().named(before.Firewall.Backend); err == nil && before.Firewall.Enforces() {
		change.FrontEnd, _ = used.(lockout.FrontEnd) // the nftables backend has none
		change.LeavesFrontEnd = after.Firewall.Backend != before.Firewall.Backend
	}
	return change, nil
}
