package operator

import (
	"fmt"

	"portcullis/render/firewall/undotimer"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

func firewallConfirmCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "confirm",
		Summary: "Keep a change that was made with --confirm-within",
		Details: `Run it from a new SSH connection: an old one can outlive the rule that let it
in. It fails if no change is waiting, or if the time is up. To undo the change
without waiting, run "portcullis rollback".`,
		Examples: []string{"portcullis firewall load policy.yaml --confirm-within 60s", "portcullis firewall confirm"},
		Flags:    []cmdline.Flag{cmdline.DryRunFlag()},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			reason, err := h.Firewall.Confirm(c.Context, "")
			switch {
			case reason == "":
			case h.Store.DryRun():
				fmt.Fprintf(c.Stdout, "would confirm %q\n", reason)
			default:
				fmt.Fprintf(c.Stdout, "confirmed %q\n", reason)
			}
			return err
		}),
	}
}

func firewallTimerCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:     undotimer.Command,
		Args:     "ID",
		Summary:  "Undo a change when its time to be confirmed is up",
		Examples: []string{"portcullis firewall " + undotimer.Command + " ID"},
		MinArgs:  1, MaxArgs: 1,
		Hidden: true,
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			return h.Firewall.RunTimer(c.Context, c.Args[0], c.Stdout)
		}),
	}
}
