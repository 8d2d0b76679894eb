package operator

import (
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

const removalDetails = `Each unit runs stop and remove. Its rendered files go, and the firewall stops
guarding its ports. A unit whose hook fails stays, unless --force is given.
An adopted unit is only forgotten here; Juju keeps it.`

func removalFlags() []cmdline.Flag {
	flags := guardedFlags(timeoutFlag(), modelFlag(), cmdline.Flag{Name: "no-prompt", Hidden: true},
		cmdline.Flag{Name: "destroy-storage", Usage: "Delete the data in the units' storage, which otherwise stays"})
	for i := range flags {
		if flags[i].Name == "force" {
			flags[i].Usage = "Go ahead even if a hook fails, or the change shuts out your SSH connection"
		}
	}
	return flags
}

func removeUnitCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "remove-unit", Args: "UNIT...", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "no units specified",
		Summary:  "Remove units",
		Details:  removalDetails,
		Examples: []string{"portcullis remove-unit worker/1"},
		Flags:    removalFlags(),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			h.Lifecycle.DestroyStorage = c.Bool("destroy-storage")
			return h.Lifecycle.RemoveUnits(c.Context, c.Args)
		}),
	}
}

func removeApplicationCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "remove-application", Args: "APP...", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "no application specified",
		Summary:  "Remove applications with their units",
		Details:  removalDetails,
		Examples: []string{"portcullis remove-application dashboard"},
		Flags:    removalFlags(),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			h.Lifecycle.DestroyStorage = c.Bool("destroy-storage")
			return h.Lifecycle.RemoveApplications(c.Context, c.Args)
		}),
	}
}
