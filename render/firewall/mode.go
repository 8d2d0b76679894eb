package firewall

import (
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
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

func warnIfNotEnforced(console diag.Console, state *unitstate.State) {
	if !state.Firewall.Enabled() {
		console.Warn(isOff)
	} else if state.Firewall.Audit {
		console.Warn(isAuditing)
	}
}
