package operator

import (
	"strings"

	"portcullis/hooks"
	"portcullis/tools/cmdline"
)

func hookCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "hook", Args: "UNIT NAME", MinArgs: 2, MaxArgs: 2,
		Summary: "Run one of a unit's hooks",
		Details: `Its output and exit status pass through, and its changes commit only if it exits
with 0. A hook that the charm lacks counts as a success. When it is the hook that
failed, the hooks that were waiting for it follow.`,
		Examples: []string{"portcullis hook dashboard/0 update-status"},
		Flags:    []cmdline.Flag{timeoutFlag()},
		Run: func(c *cmdline.Call) error {
			if name := c.Args[1]; name == "" || strings.HasPrefix(name, ".") || strings.ContainsAny(name, "/ \t\n") {
				return cmdline.Usagef("%q is not a hook's name; give one such as config-changed, with no folder", name)
			}
			m, err := c.Machine()
			if err != nil {
				return err
			}
			return passOutcome(0, m.Hook(c.Context, c.Args[0], c.Args[1]))
		},
	}
}

func resolvedCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "resolved", Aliases: []string{"resolve"}, Args: "UNIT", MinArgs: 1, MaxArgs: 1, Missing: "no unit specified",
		Summary:  "Run a unit's failed hook again, then those that it is still owed",
		Examples: []string{"portcullis resolved dashboard/0", "portcullis resolved dashboard/0 --no-retry"},
		Flags:    hookFlags(cmdline.Flag{Name: "no-retry", Usage: "Count the failed hook as done without running it"}, modelFlag()),
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			return m.Resolve(c.Context, c.Args[0], !c.Bool("no-retry"))
		}),
	}
}
