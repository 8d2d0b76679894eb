package subordinate

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"portcullis/hooks/follow"
	"portcullis/hooks/juju/controller"
	"portcullis/render/firewall"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

// summary is what the unit's status line is made of.
type summary struct {
	// mode is the firewall's own, whatever the option says.
	mode firewall.Mode
	// sources counts the addresses that were shut out, or in audit mode would have been.
	sources  int
	problem  error
	data     shared
	warnings []string
}

// status returns the unit's status. problem is what apply returned.
func (h *hook) status(o options, data shared, problem error) unitstate.Status {
	state, err := h.host.Store.Load()
	if err != nil {
		return unitstate.Status{Code: "blocked", Message: oneLine(err)}
	}
	s := summary{mode: modeOf(state), problem: problem, data: data, warnings: follow.Warnings(state)}
	if owner := unitstate.ApplicationOf(h.machine.Units[0].Unit); owner != h.application() {
		s.warnings = append(s.warnings, "the options of "+owner+" decide on this machine")
	} else if s.problem == nil && o.mode() != off && s.mode != o.mode() {
		s.problem = fmt.Errorf("the mode was changed on the machine; put it back with: portcullis firewall enable --%s", o.mode())
	} else if s.problem == nil && h.machine.Applied.Policy != "" && state.Firewall.Policy.Digest == "" {
		s.problem = errors.New("the policy is gone from the machine; make any change to option policy, to load it again")
	}
	if _, err := controller.ParseInterval(word(o.Interval)); err != nil && s.problem == nil {
		s.problem = fmt.Errorf("option poll-interval: %w", err)
	}
	if s.mode != off {
		log, err := firewall.ReadLog(h.host.Enforcer)
		if s.sources = countSources(log.Entries, s.mode); s.problem == nil {
			s.problem = err
		}
	}
	return s.status(time.Now())
}

func countSources(entries []firewall.LogEntry, mode firewall.Mode) int {
	sources := map[netip.Addr]bool{}
	for _, entry := range entries {
		if entry.Direction != policy.Out && entry.Enforced == (mode == firewall.Enforce) {
			sources[entry.Source] = true
		}
	}
	return len(sources)
}

func (s summary) status(now time.Time) unitstate.Status {
	code, parts := "active", []string{string(s.mode)}
	switch s.mode {
	case firewall.Audit:
		parts[0] += ": " + diag.Count(s.sources, "source") + " would be shut out"
	case firewall.Enforce:
		parts[0] += ": " + diag.Count(s.sources, "source") + " shut out"
	}
	if since, err := time.Parse(time.RFC3339, s.data.StaleSince); err == nil && s.data.Model != "" {
		code, parts = "waiting", append(parts, fmt.Sprintf("the model is %s old: %s", max(0, now.Sub(since)).Round(time.Second), s.data.Error))
	}
	if s.problem != nil {
		code, parts = "blocked", append(parts, oneLine(s.problem))
	}
	if _, passing := errors.AsType[waitError](s.problem); passing {
		code = "waiting"
	}
	return unitstate.Status{Code: code, Message: strings.Join(append(parts, s.warnings...), "; ")}
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }
