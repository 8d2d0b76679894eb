// Package subordinate is the charm with which Juju carries Portcullis to every
// machine of a model. Its hooks and actions are "portcullis charm dispatch".
//
// Each machine also runs "portcullis charm watch" as a service. On the leader's it
// polls the controller, and runs a hook that hands a changed model to the other
// units through the peer relation. On all, it keeps the units' endpoints current.
package subordinate

import (
	"errors"
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// modelRead is the hook that the service runs when it has a report for the leader.
const modelRead = "model-read"

// Command returns the hidden group of commands that the charm runs.
func Command() *cmdline.Command {
	return &cmdline.Command{
		Name: "charm", Summary: "What the portcullis charm runs", Hidden: true,
		Subcommands: []*cmdline.Command{
			{Name: "dispatch", Summary: "Run the hook or action that JUJU_DISPATCH_PATH names", Examples: []string{"portcullis charm dispatch"}, Run: dispatch},
			{Name: "watch", Summary: "Be the charm's service", Examples: []string{"portcullis charm watch"}, Run: watch},
			{
				Name: "pack", Args: "DIR ARCH=PROGRAM...", MinArgs: 2, MaxArgs: cmdline.Many, Summary: "Write the charm into a folder",
				Examples: []string{"portcullis charm pack dist amd64=bin/portcullis"}, Run: pack,
			},
		},
	}
}

// hook is one run of a hook. Juju runs one at a time on a machine, so it needs no lock.
type hook struct {
	name, unit string
	call       *cmdline.Call
	tools      tools
	options    host.Options
	host       *host.Host
	machine    *machine
}

func (h *hook) application() string { return unitstate.ApplicationOf(h.unit) }

func dispatch(c *cmdline.Call) error {
	kind, name, _ := strings.Cut(c.Env.Get("JUJU_DISPATCH_PATH"), "/")
	if name == "" || c.Env.Get("JUJU_UNIT_NAME") == "" {
		return errors.New("JUJU_DISPATCH_PATH or JUJU_UNIT_NAME is not set; this command is for Juju to run, as the charm's dispatch")
	}
	if kind == "actions" {
		return runAction(c, name)
	}
	// Such a hook runs on every unit for every other one, and no unit's own data matters here.
	if c.Env.Get("JUJU_REMOTE_UNIT") != "" {
		return nil
	}
	// Advice on what to type next is for an operator, so only warnings are kept.
	warnings := &diag.Recorder{}
	h := &hook{name: name, unit: c.Env.Get("JUJU_UNIT_NAME"), call: c, tools: tools{c}, options: host.OptionsOf(c)}
	// Whoever sets the mode to enforce means to shut peers out, and reaching the controller is the check.
	h.options.Console, h.options.Safety.Force = warnings, true
	err := host.Use(h.options, h.run)
	for _, warning := range warnings.Warnings() {
		err = errors.Join(err, h.tools.run(nil, "juju-log", "--log-level", "WARNING", "--", warning))
	}
	return err
}

// run does the same in nearly every hook: it brings the machine into line with
// the options and the peer relation. Trouble that the operator must fix goes in
// the unit's status, so an error means only that Juju or the disk has failed.
func (h *hook) run(opened *host.Host) (err error) {
	h.host = opened
	if h.machine, err = loadMachine(opened.Enforcer.Root); err != nil {
		return err
	}
	if h.name == "stop" || h.name == "remove" {
		return h.leave()
	}
	if err := h.join(); err != nil {
		return err
	}
	var options options
	if err := h.tools.get(&options, "config-get"); err != nil {
		return err
	}
	shared, err := h.share(options)
	if err != nil {
		return err
	}
	problem := h.apply(options, shared)
	if err := h.machine.save(); err != nil {
		return err
	}
	status := h.status(options, shared, problem)
	return h.tools.run(nil, "status-set", "--", status.Code, status.Message)
}
