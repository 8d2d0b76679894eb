// Package plugin is "juju portcullis", which puts the subordinate charm on a whole
// model and reads it back. It does everything by running Juju's own client, so it
// has the operator's login and needs none of its own.
package plugin

import (
	"slices"
	"strings"

	"portcullis/tools/cmdline"
)

// Name is the program's name as a plugin. Juju's client runs it for "juju portcullis".
const Name = "juju-portcullis"

const summary = `Enforce "juju expose" on a model's MAAS and manual machines`

// Command returns the plugin's commands, and args in the order that they read.
func Command(args []string) (*cmdline.Command, []string) {
	top := &cmdline.Command{Name: "juju portcullis", Summary: summary, Remote: true}
	switch {
	case slices.Equal(args, []string{"--description"}): // Juju asks this of every plugin.
		top.Run = func(c *cmdline.Call) error { return c.Output([]byte(summary + "\n")) }
		return top, nil
	case len(args) > 2 && (args[0] == "-m" || args[0] == "--model"):
		args = slices.Concat([]string{"--model=" + args[1]}, args[2:])
	}
	top.Details = `Run enable, read the log for a few days, and then run enforce. Each command
works through the "juju" on PATH. Where that cannot find plugins, run ` + Name + `.`
	top.Subcommands = []*cmdline.Command{
		enableCommand(), statusCommand(), logCommand(), explainCommand(), enforceCommand(), disableCommand(),
	}
	for _, command := range top.Subcommands {
		command.Remote = true
		command.Flags = append(command.Flags, cmdline.FormatFlagOf(cmdline.Tabular, cmdline.JSON),
			cmdline.Flag{Name: "model", Aliases: []string{"m"}, Value: "MODEL", Usage: "The model, as [CONTROLLER:]MODEL, if not the current one"})
	}
	return top, args
}

// changeFlags are those of a command that changes the model and waits for its machines.
func changeFlags(more ...cmdline.Flag) []cmdline.Flag {
	wait := cmdline.DurationFlag("wait", "How long to wait for the machines")
	wait.Default = "10m"
	return append(more, dryRunFlag(), wait, cmdline.Flag{Name: "no-wait", Usage: "Return once Juju has taken the change"})
}

func dryRunFlag() cmdline.Flag {
	return cmdline.Flag{Name: "dry-run", Usage: "Print the juju commands that this would run, and change nothing"}
}

// onModel returns a command's Run, which first reads the model.
func onModel(run func(*client, *model) error) func(*cmdline.Call) error {
	return func(c *cmdline.Call) error {
		j, err := newClient(c)
		if err != nil {
			return err
		}
		m, err := j.readModel()
		if err != nil {
			return err
		}
		return run(j, m)
	}
}

// outcome is the JSON of a command that changes the model.
type outcome struct {
	// Commands are those that changed it or, in a dry run, would have.
	Commands []string `json:"commands"`
	// Seen is given only by enforce.
	Seen []logEntry `json:"seen,omitzero"`
	// Machines is given if the command waited for them.
	Machines []machineReport `json:"machines,omitzero"`
}

// finish prints the outcome, and returns err. The commands were shown as they ran.
func (j *client) finish(o outcome, advice string, err error) error {
	o.Commands = j.changes
	printErr := cmdline.Print(j.call, o, func(p *cmdline.Page) {
		if len(o.Machines) > 0 {
			p.Gap()
			printMachines(p, o.Machines)
		}
		if len(o.Commands) == 0 && err == nil {
			p.Linef("Nothing to change.")
		}
	})
	if err == nil && advice != "" && !j.dryRun {
		j.call.Note("%s", advice)
	}
	if err != nil {
		return err
	}
	return printErr
}

func list(names []string) string { return strings.Join(names, ", ") }
