package operator

import (
	"fmt"
	"time"

	"portcullis/hooks"
	"portcullis/tools/cmdline"
)

// guardedFlags are the flags of a command that changes who gets in, followed by
// its own. Call.Machine honours them.
func guardedFlags(own ...cmdline.Flag) []cmdline.Flag {
	return append(own,
		cmdline.Flag{Name: "force", Usage: "Go ahead even if the change shuts out your SSH connection or connected peers"},
		confirmWithinFlag(`Undo the change after this long, unless "firewall confirm" follows`),
		cmdline.DryRunFlag(),
	)
}

func confirmWithinFlag(usage string) cmdline.Flag {
	const shortest, longest = time.Second, 24 * time.Hour
	flag := cmdline.DurationFlag("confirm-within", usage)
	// Zero must not pass: it would quietly mean a change with no undo.
	flag.Check = func(value string) error {
		if d, err := time.ParseDuration(value); err != nil || d < shortest || d > longest {
			return fmt.Errorf("%q is not a time between 1s and 24h; write a number with its unit, such as 60s or 5m", value)
		}
		return nil
	}
	return flag
}

func firewallConfirmCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "confirm",
		Summary: "Keep a change that was made with --confirm-within",
		Details: `Run it from a new SSH connection: an old one can outlive the rule that let it
in. It fails if no change is waiting, or if the time is up. To undo the change
without waiting, run "portcullis rollback".`,
		Examples: []string{"portcullis firewall load policy.yaml --confirm-within 60s", "portcullis firewall confirm"},
		Flags:    []cmdline.Flag{cmdline.DryRunFlag()},
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			reason, err := m.Confirm(c.Context, "")
			switch {
			case reason == "":
			case m.DryRun:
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
		Name:     hooks.TimerCommand,
		Args:     "ID",
		Summary:  "Undo a change when its time to be confirmed is up",
		Examples: []string{"portcullis firewall " + hooks.TimerCommand + " ID"},
		MinArgs:  1, MaxArgs: 1,
		Hidden: true,
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			return m.RunTimer(c.Context, c.Args[0], c.Stdout)
		}),
	}
}
