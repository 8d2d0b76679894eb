package operator

import (
	"fmt"
	"strings"
	"time"

	"portcullis/hooks"
	"portcullis/tools/cmdline"
)

// guardedFlags are the flags of a command that changes who gets in, followed by
// its own. host.OptionsOf reads them.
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

// hookFlags are the flags of a command that runs hooks, after its own.
func hookFlags(own ...cmdline.Flag) []cmdline.Flag {
	return append(own, timeoutFlag(), cmdline.DryRunFlag())
}

func timeoutFlag() cmdline.Flag {
	flag := cmdline.DurationFlag("timeout", "End a hook that runs this long, and wait no longer for another")
	flag.Aliases = []string{"wait"} // its name in Juju 3
	flag.Default = strings.TrimSuffix(hooks.DefaultTimeout.String(), "0s")
	return flag
}

// modelFlag is accepted so that a command line can be copied from Juju.
func modelFlag() cmdline.Flag {
	return cmdline.Flag{Name: "model", Aliases: []string{"m"}, Value: "MODEL", Hidden: true}
}

// parses makes a flag's Check of the function that reads its value.
func parses[T any](parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		_, err := parse(text)
		return err
	}
}
