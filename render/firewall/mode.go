package firewall

import (
	"os"

	"portcullis/unitstate"
)

// Mode is what an enabled firewall does with its verdicts. A firewall that is off has none.
type Mode string

const (
	// Enforce carries them out.
	Enforce Mode = "enforce"
	// Audit only counts and logs them.
	Audit Mode = "audit"
)

func modeOf(state *unitstate.State) Mode {
	switch {
	case !state.Firewall.Enabled():
		return ""
	case state.Firewall.Audit:
		return Audit
	}
	return Enforce
}

// The words for a firewall that enforces nothing. Each advice follows "the firewall is".
const (
	OffAdvice   = "off, so nothing is enforced; turn it on with: portcullis firewall enable"
	AuditAdvice = `in audit mode, so nothing is dropped or opened; read "portcullis firewall log", then run: portcullis firewall enable --enforce`

	isOff      = "the firewall is " + OffAdvice
	isAuditing = "the firewall is " + AuditAdvice
)

const rootsAdvice = "root has turned this host's firewall on, and other users can neither see nor change it; run the command with sudo"

// isRoots reports whether the host has rules that come from root's state, and the caller has another.
func isRoots(e *Enforcer) bool {
	return !e.Root.Scratch() && os.Geteuid() != 0 && e.backends().table.Saved()
}

func warnIfRoots(e *Enforcer) {
	if isRoots(e) {
		e.Console.Warn(rootsAdvice)
	}
}

func warnIfNotEnforced(e *Enforcer, state *unitstate.State) {
	if !state.Firewall.Enabled() {
		e.Console.Warn(isOff)
		warnIfRoots(e)
	} else if state.Firewall.Audit {
		e.Console.Warn(isAuditing)
	}
}
