package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"portcullis/hooks/follow"
	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
)

// What a machine's mode can be, beside audit and enforce.
const (
	off     firewall.Mode = "off"
	unknown firewall.Mode = "unknown" // it did not answer
	none    firewall.Mode = "none"    // it has no unit of ours
)

// lookInterval is the pause between two looks at a model that is changing.
const lookInterval = time.Second

func statusCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "status", Summary: "Show each machine's mode, and name those that are not covered",
		Details: `Each machine is asked what its kernel enforces. One is covered if it answers that
its firewall is on, in either mode, follows the model, and is in line with its rules.`,
		Examples: []string{"juju portcullis status", "juju portcullis status -m openstack --format json"},
		Run:      onModel(showStatus),
	}
}

// machineReport is one machine or container.
type machineReport struct {
	Machine      string        `json:"machine"`
	Applications []string      `json:"applications"`
	Covered      bool          `json:"covered"`
	Mode         firewall.Mode `json:"mode"`
	Unit         string        `json:"unit,omitempty"`
	// Status is the unit's workload status. Message is its message, or why the machine is not covered.
	Status  string `json:"status,omitempty"`
	Message string `json:"message"`
}

func showStatus(j *client, m *model) error {
	report := struct {
		Machines  []machineReport `json:"machines"`
		Uncovered []string        `json:"not-covered"`
	}{Machines: survey(j, m, m.hosts()), Uncovered: []string{}}
	for _, r := range report.Machines {
		if !r.Covered {
			report.Uncovered = append(report.Uncovered, r.Machine)
		}
	}
	return cmdline.Print(j.call, report, func(p *cmdline.Page) {
		if len(report.Machines) == 0 {
			p.Linef("The model has no machines.")
			return
		}
		printMachines(p, report.Machines)
		if len(report.Uncovered) > 0 {
			p.Gap()
			p.Linef("Not covered: %s", list(report.Uncovered))
		}
	})
}

// survey asks the hosts for their firewall's status.
func survey(j *client, m *model, hosts []*host) []machineReport {
	answers := ask[struct {
		Enabled bool          `json:"enabled"`
		Mode    firewall.Mode `json:"mode"`
		InSync  bool          `json:"in-sync"`
		Pending string        `json:"pending"`
	}](j, hosts, "status")
	reports := []machineReport{}
	for _, h := range hosts {
		r := machineReport{Machine: h.id, Applications: h.principals, Mode: none, Unit: h.unit, Status: h.workload.Current, Message: oneLine(h.workload.Message)}
		switch a := answers[h]; {
		case len(h.principals) == 0:
			r.Message = "it has no unit for a subordinate to join"
		case h.unit == "" && slices.ContainsFunc(h.principals, m.isRelated):
			r.Message = "Juju has not added its unit yet"
		case h.unit == "":
			r.Message = "run: juju portcullis enable " + h.principals[0]
		case a.err != nil:
			r.Mode, r.Message = unknown, a.err.Error()
		case !a.value.Enabled:
			r.Mode = off
		case a.noModel:
			r.Mode, r.Message = a.value.Mode, "its firewall does not follow the model; the unit says: "+r.Message
		case !a.value.InSync || a.value.Pending != "":
			r.Mode, r.Message = a.value.Mode, "its rules are not all in force; see the status action of "+h.unit
		default:
			r.Mode, r.Covered = a.value.Mode, true
		}
		reports = append(reports, r)
	}
	return reports
}

func printMachines(p *cmdline.Page, reports []machineReport) {
	p.Table("Machine", "Applications", "Mode", "Unit", "Status", "Message")
	for _, r := range reports {
		p.Row(r.Machine, cmp.Or(list(r.Applications), "-"), string(r.Mode), cmp.Or(r.Unit, "-"), cmp.Or(r.Status, "-"), r.Message)
		if !r.Covered {
			p.Colour(2, cmdline.Red)
		}
	}
}

// watch shows look the model until it says that the wait is over, or --wait runs out.
// It does nothing in a dry run or with --no-wait.
func (j *client) watch(look func(*model) (over bool)) error {
	if j.dryRun || j.call.Bool("no-wait") {
		return nil
	}
	defer j.call.Progress("waiting for the machines")()
	for deadline := time.Now().Add(j.call.Duration("wait")); ; {
		m, err := j.readModel()
		if err != nil {
			return err
		}
		if look(m) || time.Now().After(deadline) || !follow.Sleep(j.call.Context, min(lookInterval, time.Until(deadline))) {
			return j.call.Context.Err()
		}
	}
}

// await waits until each machine that should have a unit of those applications of ours is
// covered, in one of the modes. The error names those that are not, when only the operator can help them.
func (j *client) await(ours []string, modes ...firewall.Mode) (reports []machineReport, err error) {
	// A machine is asked until it answers with the right mode. Its unit's status is then
	// taken from a later look, since the one before the answer may be from before the change.
	answered := map[string]machineReport{}
	var behind []string
	wasStuck := false
	err = j.watch(func(m *model) bool {
		reports, behind = []machineReport{}, nil
		var unanswered []*host
		stuck := true
		for _, h := range m.hosts() {
			if !slices.ContainsFunc(h.principals, func(app string) bool { return m.isRelatedTo(app, ours) }) {
				continue
			}
			if r, hasAnswered := answered[h.id]; hasAnswered && h.workload.Current == "active" {
				r.Status, r.Message = h.workload.Current, oneLine(h.workload.Message)
				reports = append(reports, r)
				continue
			}
			unanswered, behind, stuck = append(unanswered, h), append(behind, h.id), stuck && h.isStuck()
		}
		for _, r := range survey(j, m, unanswered) {
			delete(answered, r.Machine)
			if reports = append(reports, r); r.Covered && slices.Contains(modes, r.Mode) {
				answered[r.Machine] = r
			}
		}
		// A unit may be blocked by the very options that it has not yet seen changed, so it gets a second look.
		over := len(behind) == 0 || stuck && wasStuck
		wasStuck = stuck
		return over
	})
	slices.SortFunc(reports, func(a, b machineReport) int { return compareIDs(a.Machine, b.Machine) })
	if err == nil && len(behind) > 0 {
		err = fmt.Errorf("the model has the change, but these machines are not ready: %s; see: juju portcullis status", list(behind))
	}
	return reports, err
}

// isStuck reports whether the host's unit will stay as it is until someone acts.
func (h *host) isStuck() bool {
	return h.agent.Current == "lost" || h.workload.Current == "error" || h.workload.Current == "blocked" && h.agent.Current == "idle"
}
