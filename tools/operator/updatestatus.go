package operator

import (
	"portcullis/hooks"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

func updateStatusCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "update-status",
		Summary: "Run update-status on every idle unit, as the timer does",
		Details: `First it runs the hooks of secrets that have expired or are due for rotation, and
those that waited for a reboot. It does nothing while another command runs hooks.
Where root has no systemd, or for another user's units, call it from cron.`,
		Examples: []string{"portcullis update-status"},
		Flags:    hookFlags(),
		Run:      host.Run(func(c *cmdline.Call, h *host.Host) error { return hooks.UpdateStatus(c.Context, h.Runner) }),
	}
}
