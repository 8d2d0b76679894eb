package operator

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"portcullis/hooks"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
)

// statusReport has the shape of Juju's where Juju has the same thing to say.
type statusReport struct {
	Applications map[string]applicationStatus `json:"applications" yaml:"applications"`
	Ports        []hooks.Port                 `json:"ports" yaml:"ports"`
	Firewall     hooks.Enforcement            `json:"firewall" yaml:"firewall"`
	Problems     []hooks.Problem              `json:"problems" yaml:"problems"`
	// Running is the command that holds the hook lock.
	Running string `json:"running,omitempty" yaml:"running,omitempty"`
}

type applicationStatus struct {
	Charm   string                `json:"charm" yaml:"charm"`
	Adopted bool                  `json:"adopted,omitempty" yaml:"adopted,omitempty"`
	Exposed bool                  `json:"exposed" yaml:"exposed"`
	Version string                `json:"version,omitempty" yaml:"version,omitempty"`
	Status  workloadStatus        `json:"application-status" yaml:"application-status"`
	Units   map[string]unitStatus `json:"units" yaml:"units"`
}

type unitStatus struct {
	Status    workloadStatus `json:"workload-status" yaml:"workload-status"`
	Leader    bool           `json:"leader,omitempty" yaml:"leader,omitempty"`
	OpenPorts []string       `json:"open-ports,omitempty" yaml:"open-ports,omitempty"`
	// Pending is the hooks that the unit is still owed.
	Pending []string `json:"pending-hooks,omitempty" yaml:"pending-hooks,omitempty"`
}

type workloadStatus struct {
	Current string `json:"current" yaml:"current"`
	Message string `json:"message,omitempty" yaml:"message,omitempty"`
}

// severity orders statuses, so that an application can show its worst unit's.
func (s workloadStatus) severity() int {
	return strings.Index("unknown active waiting maintenance blocked error", s.Current)
}

func (s workloadStatus) colour() cmdline.Colour {
	switch s.Current {
	case "active":
		return cmdline.Green
	case "error", "blocked":
		return cmdline.Red
	}
	return cmdline.Yellow
}

func statusCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "status",
		Summary: "Show the applications, units and ports, and anything that is not in force",
		Details: `It never waits for a hook. A star marks each application's leader. "PO:" before
a message means that policy overrides are in force.`,
		Examples: []string{"portcullis status", "portcullis status --format json"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag(), cmdline.OutputFlag(), modelFlag()},
		Run: viewing(func(c *cmdline.Call, m *hooks.Machine, state *unitstate.State) (err error) {
			report := statusReport{Applications: map[string]applicationStatus{}, Problems: append([]hooks.Problem{}, m.Problems()...), Running: m.RunningHook()}
			mark, err := m.MarkOverrides()
			if err != nil {
				return err
			}
			for name := range state.Applications {
				report.Applications[name] = statusOf(state, name, mark)
			}
			all, err := m.Ports(state)
			if err != nil {
				return err
			}
			if report.Firewall, err = m.Enforcement(c.Context); err != nil {
				return err
			}
			report.Ports = openOnly(all)
			return cmdline.Print(c, report, func(p *cmdline.Page) {
				if len(state.Applications) == 0 {
					p.Linef("No applications in %s; deploy one with: portcullis deploy CHARM", m.Store.Dir())
				}
				printUnits(p, state, report)
				printPorts(p, all, report.Firewall)
				printOutlook(p, state, report)
			})
		}),
	}
}

func statusOf(state *unitstate.State, name string, mark func(unit, message string) string) applicationStatus {
	app := state.Applications[name]
	status := applicationStatus{
		Charm: app.Charm.Name, Adopted: app.Adopted, Exposed: len(app.Exposure) > 0, Version: app.Version,
		Status: workloadStatus{Current: cmp.Or(app.Status.Code, "unknown"), Message: app.Status.Message}, Units: map[string]unitStatus{},
	}
	for _, unitName := range state.UnitsOf(name) {
		unit := state.Units[unitName]
		own := workloadStatus{Current: cmp.Or(unit.Status.Code, "unknown"), Message: unit.Status.Message}
		if unit.Failure != nil {
			own = workloadStatus{Current: "error", Message: fmt.Sprintf("hook failed: %q", unit.Failure.Hook)}
		}
		own.Message = mark(unitName, own.Message)
		u := unitStatus{Status: own, Leader: !app.Adopted && state.IsLeader(unitName), Pending: unit.Pending}
		for _, open := range unit.Ports {
			u.OpenPorts = append(u.OpenPorts, open.Range.String())
		}
		status.Units[unitName] = u
		if (app.Status.Code == "" || unit.Failure != nil) && own.severity() > status.Status.severity() {
			status.Status = workloadStatus{Current: own.Current}
		}
	}
	return status
}

func printUnits(p *cmdline.Page, state *unitstate.State, report statusReport) {
	if len(state.Applications) > 0 {
		p.Table("App", "Version", "Status", "Scale", "Charm", "Exposed", "Message")
	}
	for _, name := range state.ApplicationNames() {
		app, exposed := report.Applications[name], "no"
		if app.Exposed {
			exposed = "yes"
		}
		if app.Adopted {
			app.Status.Message = "adopted from Juju"
		}
		p.Row(name, app.Version, app.Status.Current, strconv.Itoa(len(app.Units)), app.Charm, exposed, app.Status.Message)
		p.Colour(2, app.Status.colour())
	}
	if len(state.Units) > 0 {
		p.Table("Unit", "Workload", "Message")
	}
	for _, name := range state.UnitNames() {
		unit := report.Applications[unitstate.ApplicationOf(name)].Units[name]
		if unit.Leader {
			name += "*"
		}
		p.Row(name, unit.Status.Current, unit.Status.Message)
		p.Colour(1, unit.Status.colour())
	}
}

// printOutlook says what is enforced, what is under way, and what needs the operator.
func printOutlook(p *cmdline.Page, state *unitstate.State, report statusReport) {
	p.Gap()
	if firewall := report.Firewall; firewall.Enforced {
		p.Linef("Firewall: enforced with %s", firewall.Backend)
	} else {
		p.Linef("%s %s", p.Paint(cmdline.Yellow, "Firewall:"), strings.TrimPrefix(firewall.Doubt, "the firewall is "))
	}
	if report.Firewall.Unconfirmed != "" {
		p.Linef("%s %s", p.Paint(cmdline.Yellow, "Unconfirmed:"), report.Firewall.Unconfirmed)
	}
	if report.Running != "" {
		p.Linef("Running: %s", report.Running)
	}
	for _, name := range state.UnitNames() {
		switch unit := state.Units[name]; {
		case unit.Failure != nil:
			p.Linef("%s %s of %s: %s; run it again with: portcullis resolved %s", p.Paint(cmdline.Red, "Failed:"), unit.Failure.Hook, name, unit.Failure.Cause, name)
		case len(unit.Pending) > 0 && report.Running == "":
			p.Linef("%s %s is still owed %s; go on with: portcullis resolved %s", p.Paint(cmdline.Yellow, "Unfinished:"), name, strings.Join(unit.Pending, ", "), name)
		}
	}
	for _, problem := range report.Problems {
		p.Linef("%s %s", p.Paint(cmdline.Red, "Not in force ("+problem.Part+"):"), problem.Cause)
	}
}
