package report

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"portcullis/render/firewall"
	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/undotimer"
	"portcullis/unitstate"
)

func (r Reporter) examineFirewall(ctx context.Context, state *unitstate.State) []Finding {
	e := examination{check: "firewall"}
	status, err := r.Firewall.Status(ctx)
	if err != nil {
		e.failed(err)
		return e.findings
	}
	r.examineUnconfirmed(&e, state.Firewall.Unconfirmed)
	for _, problem := range status.Problems {
		e.problem(r.firewallFix(ctx, status.Backend), "%s", problem)
	}
	boot := examination{check: "boot"}
	for _, change := range onePerObject(status.Drift) {
		if filepath.IsAbs(change.Object) {
			boot.problem(syncFix, "%s is not as it should be (sync would %s)", change.Object, change.Action)
		} else {
			e.problem(syncFix, "%s has drifted (sync would %s)", change.Object, change.Action)
		}
	}
	if !status.Enabled {
		if state.Firewall.Policy.Digest != "" || len(state.Guards()) > 0 || state.Firewall.Model.Following() {
			e.warn(r.enableFix(ctx, state), "it is off, so neither the policy nor the units' ports are enforced")
		}
		return append(e.otherwise("it is off, and there is nothing to enforce"), boot.findings...)
	}

	if status.Mode == firewall.Audit {
		e.warn("portcullis firewall enable --enforce", `it is in audit mode, so nothing is dropped or opened; read "portcullis firewall log" first`)
	}
	for _, override := range status.Overrides {
		e.warn("nft --handle list ruleset",
			"%q allows %s, but %s stops it; change that rule, or drop the allow", override.Rule, override.Packet, override.By)
	}
	for _, warning := range status.Warnings {
		e.warn(warning.Fix, "%s", warning.Cause)
	}
	if gap := status.BootGap; gap != nil {
		boot.warn(gap.Command, "%s", gap.Cause)
	}
	bootText := "the firewall is restored at boot"
	if r.Root.Scratch() {
		bootText = "the boot files are in place under " + r.Root.Dir()
	}
	return slices.Concat(e.otherwise("the %s backend enforces the state", status.Backend), boot.otherwise("%s", bootText), examineListeners(status.Unmanaged))
}

func (r Reporter) examineUnconfirmed(e *examination, waiting *unitstate.Unconfirmed) {
	switch {
	case waiting == nil:
	case undotimer.Left(waiting) == 0:
		e.problem(syncFix, "%q was not confirmed in time, and has not been undone", waiting.Reason)
	case !(undotimer.Timer{Locks: r.Store.Locks}).Running():
		e.problem(syncFix, "%q waits to be confirmed, and the timer that would undo it is gone", waiting.Reason)
	default:
		e.warn("portcullis firewall confirm", "%s", waiting)
	}
}

// firewallFix is the first thing to try when the firewall cannot be checked or converged.
func (r Reporter) firewallFix(ctx context.Context, name string) string {
	if os.Geteuid() != 0 {
		return "sudo portcullis doctor"
	}
	if name == backend.Firewalld {
		if running, _ := r.Firewall.Running(ctx, name); !running {
			return "systemctl restart firewalld"
		}
	}
	return syncFix
}

func (r Reporter) enableFix(ctx context.Context, state *unitstate.State) string {
	if _, err := r.Firewall.Choose(ctx, state, ""); err != nil {
		return "portcullis firewall enable --backend nftables"
	}
	return "portcullis firewall enable"
}

func examineListeners(unmanaged []firewall.UnmanagedListener) []Finding {
	e := examination{check: "listeners"}
	var seen []string // a service often listens once for each family
	for _, l := range unmanaged {
		service := fmt.Sprintf("%d/%s", l.Port, l.Protocol)
		if l.SSH || l.ShutBy != nil || slices.Contains(seen, service) {
			continue
		}
		seen = append(seen, service)
		e.warn("portcullis firewall load FILE", `%s listens on %s, which anyone may reach; give the policy a rule for it, or "default: deny"`,
			cmp.Or(l.Process, "a process"), service)
	}
	return e.otherwise("none but SSH is open to strangers without a rule")
}

// onePerObject keeps each object's first change, and counts the rest: an upgrade makes a hundred to the table.
func onePerObject(changes []backend.Change) []backend.Change {
	var firsts []backend.Change
	count := map[string]int{}
	for _, change := range changes {
		if count[change.Object]++; count[change.Object] == 1 {
			firsts = append(firsts, change)
		}
	}
	for i, first := range firsts {
		if n := count[first.Object]; n > 1 {
			firsts[i].Action += fmt.Sprintf(", the first of %d changes", n)
		}
	}
	return firsts
}
