package operator

import (
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

func hookCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "hook", Args: "UNIT NAME", MinArgs: 2, MaxArgs: 2,
		Summary: "Run one of a unit's hooks",
		Details: `Its output and exit status pass through, and its changes commit only if it exits
with 0. A hook that the charm lacks counts as a success. When it is the hook that
failed, the hooks that were waiting for it follow. A relation hook runs in its
endpoint's first relation, for the first remote unit, unless the options say otherwise.`,
		Examples: []string{"portcullis hook dashboard/0 update-status", "portcullis hook wiki/0 db-relation-changed --remote-unit mysql/1"},
		Flags:    append(inRelationFlags(), timeoutFlag()),
		Run: func(c *cmdline.Call) error {
			if name := c.Args[1]; name == "" || strings.HasPrefix(name, ".") || strings.ContainsAny(name, "/ \t\n") {
				return cmdline.Usagef("%q is not a hook's name; give one such as config-changed, with no folder", name)
			}
			return host.Use(host.OptionsOf(c), func(h *host.Host) error {
				return passOutcome(0, h.Runner.Hook(c.Context, c.Args[0], c.Args[1], inRelation(c)))
			})
		},
	}
}

func resolvedCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "resolved", Aliases: []string{"resolve"}, Args: "UNIT", MinArgs: 1, MaxArgs: 1, Missing: "no unit specified",
		Summary:  "Run a unit's failed hook again, then its pending ones",
		Examples: []string{"portcullis resolved dashboard/0", "portcullis resolved dashboard/0 --no-retry"},
		Flags:    hookFlags(cmdline.Flag{Name: "no-retry", Usage: "Count the failed hook as done without running it"}, modelFlag()),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			return h.Lifecycle.Resolve(c.Context, c.Args[0], !c.Bool("no-retry"))
		}),
	}
}
