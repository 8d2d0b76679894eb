package operator

import (
	"strconv"
	"strings"

	"portcullis/hooks/report"
	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

func statusColour(s report.WorkloadStatus) cmdline.Colour {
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
		Summary: "Show the applications, units, relations and ports, and anything that is not in force",
		Details: `It never waits for a hook. A star marks each application's leader. "PO:" before
a message means that policy overrides are in force.`,
		Examples: []string{"portcullis status", "portcullis status --format json"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag(), cmdline.OutputFlag(), modelFlag(), {Name: "relations", Aliases: []string{"integrations"}, Hidden: true}},
		Run: viewing(func(c *cmdline.Call, h *host.Host, state *unitstate.State) error {
			status, err := h.Report.Status(c.Context, state)
			if err != nil {
				return err
			}
			return cmdline.Print(c, status, func(p *cmdline.Page) {
				if len(state.Applications) == 0 && status.Model == nil {
					p.Linef("No applications in %s; deploy one with: portcullis deploy CHARM", h.Store.Dir())
				}
				printUnits(p, state, status)
				printRelations(p, status.Relations)
				printPorts(p, status.AllPorts, status.Firewall)
				printSummary(p, state, status)
			})
		}),
	}
}

func printUnits(p *cmdline.Page, state *unitstate.State, status report.Status) {
	if len(state.Applications) > 0 {
		p.Table("App", "Version", "Status", "Scale", "Charm", "Exposed", "Message")
	}
	for _, name := range state.ApplicationNames() {
		app, exposed := status.Applications[name], "no"
		if app.Exposed {
			exposed = "yes"
		}
		if app.Adopted {
			app.Status.Message = "adopted from Juju"
		}
		p.Row(name, app.Version, app.Status.Current, strconv.Itoa(len(app.Units)), app.Charm, exposed, app.Status.Message)
		p.Colour(2, statusColour(app.Status))
	}
	if len(state.Units) > 0 {
		p.Table("Unit", "Workload", "Message")
	}
	for _, name := range state.UnitNames() {
		unit := status.Applications[unitstate.ApplicationOf(name)].Units[name]
		if unit.Leader {
			name += "*"
		}
		if unit.Principal != "" {
			name += " (on " + unit.Principal + ")"
		}
		p.Row(name, unit.Status.Current, unit.Status.Message)
		p.Colour(1, statusColour(unit.Status))
	}
}

func printRelations(p *cmdline.Page, relations []report.Relation) {
	if len(relations) > 0 {
		p.Table("Relation", "Provider", "Requirer", "Interface", "Type", "Status")
	}
	for _, r := range relations {
		p.Row(strconv.Itoa(r.ID), r.Provider, r.Requirer, r.Interface, r.Type, r.Status)
	}
}

// printSummary says what is enforced, what is under way, and what needs the operator.
func printSummary(p *cmdline.Page, state *unitstate.State, status report.Status) {
	p.Gap()
	switch {
	case status.Firewall.Enforced:
		p.Linef("Firewall: enforced with %s", status.Firewall.Backend)
	case status.Firewall.Enabled:
		p.Linef("%s %s", p.Paint(cmdline.Yellow, "Firewall:"), status.Firewall.Problem)
	default:
		p.Linef("%s %s", p.Paint(cmdline.Yellow, "Firewall:"), firewall.OffAdvice)
	}
	if model := status.Model; model != nil {
		p.Linef("Model: %s, followed as machine %s, with trust %s", model.Name, model.Machine, model.Trust)
		for _, warning := range model.Warnings {
			p.Linef("%s %s", p.Paint(cmdline.Yellow, "Warning:"), warning)
		}
	}
	if status.Firewall.Unconfirmed != "" {
		p.Linef("%s %s", p.Paint(cmdline.Yellow, "Unconfirmed:"), status.Firewall.Unconfirmed)
	}
	if status.Running != "" {
		p.Linef("Running: %s", status.Running)
	}
	for _, name := range state.UnitNames() {
		shown := status.Applications[unitstate.ApplicationOf(name)].Units[name]
		if shown.RebootWanted {
			p.Linef("%s by %s; Portcullis never reboots the machine itself", p.Paint(cmdline.Yellow, "Reboot wanted:"), name)
		}
		if shown.Dying && status.Running == "" {
			p.Linef("%s %s is partly removed; go on with: portcullis remove-unit %[2]s", p.Paint(cmdline.Yellow, "Unfinished:"), name)
		}
		switch unit, due := state.Units[name], shown.Pending; {
		case unit.Failure != nil:
			p.Linef("%s %s of %s: %s; run it again with: portcullis resolved %s", p.Paint(cmdline.Red, "Failed:"), unit.Failure.Event.Hook(), name, unit.Failure.Cause, name)
		case shown.Dying || status.Running != "":
		case relation.AwaitsPrincipal(state, name):
			p.Linef("%s %s is installed only after its principal, %s", p.Paint(cmdline.Yellow, "Unfinished:"), name, unit.Principal)
		case len(due) > 0:
			p.Linef("%s %s has yet to run %s; go on with: portcullis resolved %s", p.Paint(cmdline.Yellow, "Unfinished:"), name, strings.Join(due, ", "), name)
		}
	}
	for _, problem := range status.Problems {
		p.Linef("%s %s", p.Paint(cmdline.Red, "Not in force ("+problem.Part+"):"), problem.Cause)
	}
}
