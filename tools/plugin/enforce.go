package plugin

import (
	"bufio"
	"errors"
	"slices"
	"strings"

	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
)

func enforceCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "enforce", Summary: "Show who was seen and would be shut out, and then drop their packets",
		Details: `It asks first if the log shows anyone, or if a machine's log is missing or
incomplete. A machine that can then no longer reach its controller goes back by
itself.

To stop dropping, run: juju config portcullis mode=audit
A model with several bases has an application of ours for each, and each needs that.`,
		Examples: []string{"juju portcullis enforce --dry-run", "juju portcullis enforce --yes"},
		Flags:    changeFlags(cmdline.Flag{Name: "yes", Aliases: []string{"y", "no-prompt"}, Usage: "Do not ask"}),
		Run:      onModel(enforce),
	}
}

func enforce(j *client, m *model) error {
	if err := m.checkEnabled(); err != nil {
		return err
	}
	var apps, warnings []string
	for _, app := range m.ours() {
		o, err := j.readOptions(app)
		if err != nil {
			return err
		}
		if o.mode() != firewall.Enforce {
			apps = append(apps, app)
		}
		if o.mode() == off {
			warnings = append(warnings, app+" is off, and has logged nothing")
		}
	}
	result := outcome{Seen: []logEntry{}}
	var err error
	if len(apps) > 0 {
		result.Seen, err = review(j, m, warnings)
	}
	for _, app := range apps {
		if err == nil {
			_, err = j.change("", j.inModel("config", app, "mode=enforce"))
		}
	}
	if err == nil {
		result.Machines, err = j.await(m.ours(), firewall.Enforce)
		warnOfUncovered(j, m)
	}
	return j.finish(result, "", err)
}

// review shows who would be shut out, and returns an error unless the operator accepts that.
// gaps are the reasons why the log may not show everyone.
func review(j *client, m *model, gaps []string) ([]logEntry, error) {
	c := j.call
	seen, silent, partial := readLogs(j, m, "log")
	seen = slices.DeleteFunc(seen, func(e logEntry) bool { return e.Entry.Enforced })
	if len(silent) > 0 {
		gaps = append(gaps, "these machines gave no log: "+list(silent))
	}
	if len(partial) > 0 {
		gaps = append(gaps, "the logs of these machines may not show everyone: "+list(partial))
	}
	diag.WarnAll(c, gaps)
	if c.String("format") != cmdline.JSON {
		if err := cmdline.Print(c, seen, func(p *cmdline.Page) { printSeen(p, seen) }); err != nil {
			return seen, err
		}
	}
	if len(seen)+len(gaps) == 0 || j.dryRun || c.Bool("yes") {
		return seen, nil
	}
	refused := errors.New("nothing was changed; expose what must stay reachable and clear the log, or add --yes")
	if c.String("format") == cmdline.JSON { // nothing has been shown to agree to
		return seen, refused
	}
	c.Note("Enforce on %s? [y/N]", j.about.Name)
	line, _ := bufio.NewReader(c.Stdin).ReadString('\n') // no answer is a no
	if word := strings.ToLower(strings.TrimSpace(line)); word != "y" && word != "yes" {
		return seen, refused
	}
	return seen, nil
}

func printSeen(p *cmdline.Page, seen []logEntry) {
	if len(seen) == 0 {
		p.Linef("The log shows nobody who would be shut out.")
		return
	}
	p.Linef("These were seen, and would be shut out:")
	printLog(p, seen)
}

// warnOfUncovered names the machines that have no unit of ours, and will get none.
func warnOfUncovered(j *client, m *model) {
	var ids []string
	for _, h := range m.hosts() {
		if !slices.ContainsFunc(h.principals, m.isRelated) {
			ids = append(ids, h.id)
		}
	}
	if len(ids) > 0 {
		j.call.Warn("these machines are not covered, and stay open: %s; see: juju portcullis status", list(ids))
	}
}
