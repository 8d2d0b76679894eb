package host

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"portcullis/hooks"
	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
)

// OptionsOf reads --root, and --dry-run, --timeout, --force and --confirm-within
// where the command has them.
func OptionsOf(c *cmdline.Call) Options {
	return Options{
		Root: cmp.Or(c.String("root"), c.Env.Get("PORTCULLIS_ROOT")), Console: c.Console, Stdout: c.Stdout, Stderr: c.Stderr, Env: c.Env,
		DryRun: c.Bool("dry-run"), Timeout: c.Duration("timeout"), Tools: c.Tools,
		Safety: firewall.Safety{Force: c.Bool("force"), ConfirmWithin: c.Duration("confirm-within")},
	}
}

// Use opens the host, calls use and closes it. To an error about a missing unit
// or application it adds the state folder, since the usual cause is being
// another user, or under another root.
func Use(options Options, use func(*Host) error) error {
	h, err := Open(options)
	if err != nil {
		return err
	}
	err = use(h)
	if missing, ok := errors.AsType[*unitstate.NotFoundError](err); ok {
		err = fmt.Errorf("%w\nlooked in %s; %s", err, h.Store.Dir(), missing.Fix())
	}
	if _, nested := errors.AsType[*hooks.NestedError](err); nested {
		err = cmdline.PassStatus(cmdline.ExitUsage, err)
	}
	return errors.Join(err, h.Store.Close())
}

// Run makes a Command.Run of a function that needs the host.
func Run(run func(*cmdline.Call, *Host) error) func(*cmdline.Call) error {
	return func(c *cmdline.Call) error { return withProgress(c, OptionsOf(c), run) }
}

// RunReporting is Run for a command that changes something and prints a report.
// If that is JSON or YAML, a dry run's other lines go to standard error.
func RunReporting(run func(*cmdline.Call, *Host) error) func(*cmdline.Call) error {
	return func(c *cmdline.Call) error {
		options := OptionsOf(c)
		if c.String("format") != cmdline.Tabular {
			options.Stdout = c.Stderr
		}
		return withProgress(c, options, run)
	}
}

func withProgress(c *cmdline.Call, options Options, run func(*cmdline.Call, *Host) error) error {
	return Use(options, func(h *Host) error {
		defer c.Progress(strings.TrimPrefix(c.Name, c.Top.Name+" "))()
		return run(c, h)
	})
}
