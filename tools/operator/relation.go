package operator

import (
	"strings"

	"portcullis/hooks"
	"portcullis/hooks/remote"
	"portcullis/hooks/report"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/textfile"
)

func integrateCommand() *cmdline.Command {
	const missing = "an integration must involve two applications"
	return &cmdline.Command{
		Name: "integrate", Aliases: []string{"relate", "add-relation"}, Args: "APP[:ENDPOINT] [APP[:ENDPOINT]]", MinArgs: 1, MaxArgs: 2, Missing: missing,
		Summary: "Relate two applications, of which one may run elsewhere",
		Details: `Endpoints may be left out where only one pair shares an interface. The units of
both run their relation hooks, and the command returns when none is left to run.
Relating a subordinate attaches one of its units to each unit of the principal.

With --remote, the other side is what "juju show-unit" prints for a unit on this
side. Its units may reach the ports that are open on the endpoint, or on all
endpoints. Give the command again to update them.`,
		Examples: []string{"portcullis integrate wiki mysql", "portcullis integrate wiki:db mysql:db", "portcullis integrate dashboard:identity --remote keystone.yaml"},
		Flags: hookFlags(modelFlag(),
			cmdline.Flag{Name: "remote", Value: "FILE", Usage: `Take the other side from a YAML or JSON file, or from standard input for "-"`},
			cmdline.Flag{Name: "force", Usage: "Go ahead even if the change shuts out your SSH connection"}),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			switch {
			case c.IsSet("remote"):
				return integrateRemote(c, h)
			case len(c.Args) == 1:
				return cmdline.Usagef(missing)
			}
			return h.Lifecycle.Integrate(c.Context, c.Args[0], c.Args[1])
		}),
	}
}

func integrateRemote(c *cmdline.Call, h *host.Host) error {
	if len(c.Args) > 1 || !strings.Contains(c.Args[0], ":") || len(c.Strings("remote")) > 1 {
		return cmdline.Usagef("--remote takes one file, for one endpoint here; write: portcullis integrate APP:ENDPOINT --remote FILE")
	}
	file, text, err := textfile.ReadArgument(c.String("remote"), c.Stdin, remote.MaxFile)
	if err != nil {
		return err
	}
	return h.Lifecycle.IntegrateRemote(c.Context, c.Args[0], file, text)
}

func removeRelationCommand() *cmdline.Command {
	const missing = "a relation must involve two applications"
	return &cmdline.Command{
		Name: "remove-relation", Args: "APP[:ENDPOINT] APP[:ENDPOINT] | ID", MinArgs: 1, MaxArgs: 2, Missing: missing,
		Summary: "Remove a relation",
		Details: `Each unit runs relation-departed for every remote unit, and then relation-broken.
If a hook fails, the relation stays until that is resolved, unless --force is
given. Subordinates that the relation attached are removed with it.`,
		Examples: []string{"portcullis remove-relation wiki mysql", "portcullis remove-relation 4 --force"},
		Flags:    hookFlags(modelFlag(), cmdline.Flag{Name: "force", Usage: "Go ahead even if a hook fails, or the change shuts out your SSH connection"}),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			if _, notID := relation.ParseID(c.Args[0]); len(c.Args) == 1 && notID != nil {
				return cmdline.Usagef(missing)
			}
			return h.Lifecycle.RemoveRelation(c.Context, c.Args)
		}),
	}
}

func showUnitCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "show-unit", Args: "UNIT...", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "an unit name must be supplied",
		Summary:  "Show a unit, with the data in its relations",
		Details:  `The output has the form of Juju's, so "integrate --remote" can read it.`,
		Examples: []string{"portcullis show-unit dashboard/0", "portcullis show-unit dashboard/0 --endpoint identity --format json"},
		Flags: []cmdline.Flag{
			{Name: "endpoint", Value: "ENDPOINT", Usage: "Show only the relations on this endpoint"},
			{Name: "related-unit", Value: "UNIT", Usage: "Show only the data of this unit"},
			{Name: "app", Usage: "Show only application data"},
			cmdline.FormatFlagOf(cmdline.YAML, cmdline.JSON), cmdline.OutputFlag(), modelFlag(),
		},
		Run: viewing(func(c *cmdline.Call, _ *host.Host, state *unitstate.State) (err error) {
			filter := report.UnitFilter{Endpoint: c.String("endpoint"), RelatedUnit: c.String("related-unit"), ApplicationOnly: c.Bool("app")}
			units := map[string]report.Unit{}
			for _, name := range c.Args {
				if units[name], err = report.ShowUnit(state, name, filter); err != nil {
					return err
				}
			}
			return cmdline.Print(c, units, nil)
		}),
	}
}

// inRelationFlags are the flags that inRelation reads.
func inRelationFlags() []cmdline.Flag {
	return []cmdline.Flag{
		{Name: "relation", Aliases: []string{"r"}, Value: "ID", Usage: "Run in this relation: ENDPOINT:N, N, or an endpoint that has one"},
		{Name: "remote-unit", Value: "UNIT", Usage: "The remote unit, where the relation has several"},
		{Name: "force-remote-unit", Usage: "Take --remote-unit as given, even if it is absent or not in the relation"},
	}
}

func inRelation(c *cmdline.Call) hooks.InRelation {
	return hooks.InRelation{Relation: c.String("relation"), RemoteUnit: c.String("remote-unit"), Force: c.Bool("force-remote-unit")}
}
