package firewall

import (
	"context"
	"fmt"
	"net/netip"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/boot"
	"portcullis/render/firewall/jujuagent"
	"portcullis/render/firewall/lockout"
	"portcullis/render/firewall/nftables"
	"portcullis/render/firewall/sockets"
	"portcullis/render/firewall/trace"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/store"
)

// Status is what the kernel enforces, set against the stored state. No list in it is nil.
type Status struct {
	Enabled bool   `json:"enabled" yaml:"enabled"`
	Backend string `json:"backend" yaml:"backend"`
	Mode    Mode   `json:"mode,omitempty" yaml:"mode,omitempty"`
	// InSync is set if there is neither drift nor a problem.
	InSync bool `json:"in-sync" yaml:"in-sync"`
	// Unconfirmed describes the change that waits to be confirmed, if any.
	Unconfirmed string `json:"pending,omitempty" yaml:"pending,omitempty"`
	// Problems are what kept the firewall from being checked, or stands in its way.
	Problems []string `json:"problems" yaml:"problems"`
	// Drift is what sync would change.
	Drift []backend.Change `json:"drift" yaml:"drift"`
	// BootGap is what the host lacks for the firewall to come back at boot.
	BootGap      *boot.Gap          `json:"boot-gap,omitempty" yaml:"boot-gap,omitempty"`
	Counters     []nftables.Counter `json:"counters" yaml:"counters"`
	RuleCounters []nftables.Counter `json:"rule-counters" yaml:"rule-counters"`
	// UncountedRules is how many named rules are past the most that can be counted.
	UncountedRules int                 `json:"uncounted-rules,omitempty" yaml:"uncounted-rules,omitempty"`
	Overrides      []trace.Override    `json:"overridden" yaml:"overridden"`
	Unmanaged      []UnmanagedListener `json:"unmanaged-listeners" yaml:"unmanaged-listeners"`
	Overruled      []lockout.Overruled `json:"overruled" yaml:"overruled"`
	Warnings       []Warning           `json:"warnings" yaml:"warnings"`
}

// Warning is something about the host that may come to shut out those who manage it.
type Warning struct {
	Cause string `json:"cause" yaml:"cause"`
	// Fix is a command.
	Fix string `json:"fix" yaml:"fix"`
}

// UnmanagedListener is a public listener on which our firewall has no verdict for a stranger.
type UnmanagedListener struct {
	Protocol string     `json:"protocol" yaml:"protocol"`
	Address  netip.Addr `json:"address" yaml:"address"`
	Port     uint16     `json:"port" yaml:"port"`
	Process  string     `json:"process" yaml:"process"`
	// SSH is set for a port that is left unmanaged on purpose.
	SSH bool `json:"ssh" yaml:"ssh"`
	// ShutBy is the rule of the host's own firewall that keeps strangers out, if one was found.
	ShutBy *trace.Place `json:"shut-by,omitempty" yaml:"shut-by,omitempty"`
}

// Status reads the kernel and the front end. It changes nothing and takes
// no lock, so a change that is under way can show as drift. With the firewall off
// it only looks for leftovers.
func (e *Enforcer) Status(ctx context.Context) (Status, error) {
	state, err := e.Store.Load()
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Enabled: state.Firewall.Enabled(), Backend: state.Firewall.Backend, Mode: modeOf(state), Problems: []string{}, Drift: []backend.Change{},
		Counters: []nftables.Counter{}, RuleCounters: []nftables.Counter{}, Overrides: []trace.Override{}, Unmanaged: []UnmanagedListener{},
		Overruled: []lockout.Overruled{}, Warnings: []Warning{},
	}
	if waiting := state.Firewall.Unconfirmed; waiting != nil {
		status.Unconfirmed = waiting.String()
	}
	drift, err := e.Drift(ctx, state)
	status.Drift = append(status.Drift, drift...)
	status.note(err)
	switch {
	case status.Enabled:
		status.BootGap = boot.FindGap(ctx, e.Root)
		status.Warnings = append(status.Warnings, hostWarnings(e.Root)...)
		status.note(inspectKernel(ctx, e, state, &status))
	case isRoots(e):
		status.Problems = append(status.Problems, rootsAdvice)
	case isStranded(e):
		status.Problems = append(status.Problems, `rules from a state that is gone are still in `+backend.ConfigDir+
			`; remove them with "portcullis firewall disable", or replace them with "portcullis firewall enable"`)
	}
	// A converge that failed is the reason for any drift.
	if cause, _ := store.ProblemRecord(e.Store, Part).Load(); cause != "" && len(status.Drift) > 0 && len(status.Problems) == 0 {
		status.Problems = append(status.Problems, cause)
	}
	if status.Backend == backend.UFW && status.Mode == Enforce && len(status.Problems) == 0 {
		if running, err := e.Running(ctx, backend.UFW); err == nil && !running {
			e.Console.Warn("ufw is not running, so nothing filters what is unmanaged; our own verdicts still hold")
		}
	}
	status.InSync = len(status.Drift)+len(status.Problems) == 0
	return status, nil
}

func (s *Status) note(err error) {
	if err != nil && (len(s.Problems) == 0 || s.Problems[0] != err.Error()) {
		s.Problems = append(s.Problems, err.Error())
	}
}

func hostWarnings(root disk.Root) []Warning {
	var warnings []Warning
	if tracking := sockets.ReadTracking(); tracking.NearlyFull() {
		warnings = append(warnings, Warning{
			fmt.Sprintf("the connection-tracking table is nearly full, with %d of %d entries; once it is, the kernel drops new connections, SSH too",
				tracking.Entries, tracking.Limit),
			fmt.Sprint("sysctl -w net.netfilter.nf_conntrack_max=", 2*max(tracking.Limit, tracking.Entries)),
		})
	}
	if _, err := jujuagent.Needs(root); err != nil {
		warnings = append(warnings, Warning{fmt.Sprint("a Juju agent's connections may be closed, since its file cannot be read: ", err), "juju status"})
	}
	return warnings
}

func inspectKernel(ctx context.Context, e *Enforcer, state *unitstate.State, status *Status) error {
	in, err := e.Input(state)
	if err != nil {
		return err
	}
	var named []policy.NamedRule
	named, status.UncountedRules = in.Policy.NamedRules()
	byVerdict, byRule, err := e.backends().table.Counters(named)
	if err != nil {
		return err
	}
	status.Counters, status.RuleCounters = append(status.Counters, byVerdict...), append(status.RuleCounters, byRule...)
	for _, b := range e.backends().all() {
		if frontEnd, is := b.(lockout.FrontEnd); is {
			if presence, _ := b.Detect(ctx); presence == backend.Running {
				status.Overruled = append(status.Overruled, lockout.FindOverruled(ctx, frontEnd, in)...)
			}
		}
	}
	others, err := trace.Read()
	if err != nil {
		return err
	}
	defer others.Close()
	byInterface := status.Backend != backend.Firewalld
	if status.Mode == Enforce || status.Backend == backend.NFTables { // a front end knows of no allow in audit mode
		status.Overrides = append(status.Overrides, others.Overrides(in, markOf(state), byInterface)...)
	}

	listeners, err := sockets.Listeners()
	for _, listener := range listeners {
		if unmanaged, is := judgeListener(listener, in, others); is {
			status.Unmanaged = append(status.Unmanaged, unmanaged)
		}
	}
	return err
}

func judgeListener(l sockets.Listener, in policy.Input, others *trace.Ruleset) (UnmanagedListener, bool) {
	address := l.Address.Addr()
	found := UnmanagedListener{Protocol: l.Protocol, Address: address, Port: l.Address.Port(), Process: l.Process}
	for _, port := range in.Units.SSHPorts {
		found.SSH = found.SSH || port == found.Port && l.Protocol == string(policy.TCP)
	}
	unmanaged := false
	for _, family := range []policy.Family{policy.IPv4, policy.IPv6} {
		// A listener on every IPv6 address may take IPv4 too.
		if !l.Public() || family != policy.FamilyOf(address) && address != netip.IPv6Unspecified() {
			continue
		}
		packet := policy.Packet{Direction: policy.In, Remote: trace.Stranger(family), Protocol: policy.Protocol(l.Protocol), Port: found.Port}
		if !address.IsUnspecified() {
			packet.Local = address.WithZone("")
		}
		if in.Explain(packet).Verdict != policy.Unmanaged {
			continue
		}
		if unmanaged, found.ShutBy = true, others.Stop(packet, 0); found.ShutBy == nil {
			break
		}
	}
	return found, unmanaged
}
