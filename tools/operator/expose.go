package operator

import (
	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate/diag"
)

func exposureFlags(usage string, own ...cmdline.Flag) []cmdline.Flag {
	flags := []cmdline.Flag{{Name: "endpoints", Value: "ENDPOINTS", Usage: usage}, modelFlag(), {Name: "no-browser-login", Aliases: []string{"B"}, Hidden: true}}
	return guardedFlags(append(flags, own...)...)
}

func exposeCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "expose", Args: "APP", MinArgs: 1, MaxArgs: 1, Missing: noApplication,
		Summary: "Say who may reach an application's open ports",
		Details: `Each named endpoint's entry is replaced, and the others are kept. With no
--endpoints, the entry is for every endpoint that has none of its own. With no
spaces and no CIDRs it lets everyone in, over IPv4 and IPv6. A range that is open
on all endpoints can be reached from the sources of every entry.

Inside a hook, the change joins that hook's transaction.`,
		Examples: []string{"portcullis expose dashboard", "portcullis expose dashboard --endpoints website --to-cidrs 10.1.1.0/24"},
		Flags: exposureFlags("Expose only these endpoints, separated by commas",
			cmdline.Flag{Name: "to-spaces", Value: "SPACES", Usage: "Let in the subnets of these spaces"},
			cmdline.Flag{Name: "to-cidrs", Value: "CIDRS", Usage: "Let in these networks"}),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			exposure := &toolapi.Exposure{Application: c.Args[0], Endpoints: c.List("endpoints"), Spaces: c.List("to-spaces"), CIDRs: c.List("to-cidrs")}
			var warnings []string
			if len(exposure.Spaces)+len(exposure.CIDRs) == 0 && (c.IsSet("to-spaces") || c.IsSet("to-cidrs")) {
				warnings = []string{"the list of sources is empty, which lets everyone in; to undo this: portcullis rollback"}
			}
			return changeExposure(c, h, toolapi.Change{Expose: exposure}, warnings...)
		}),
	}
}

func unexposeCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "unexpose", Args: "APP", MinArgs: 1, MaxArgs: 1, Missing: noApplication,
		Summary: "Take back an application's exposure",
		Details: `With no --endpoints, every entry goes. An endpoint that loses its own entry falls
under the one for all endpoints, if there is one; when that lets more in, a
warning says so.`,
		Examples: []string{"portcullis unexpose dashboard", "portcullis unexpose mysql --endpoints db-admin"},
		Flags:    exposureFlags("Remove only the entries of these endpoints, separated by commas"),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			return changeExposure(c, h, toolapi.Change{Unexpose: &toolapi.Exposure{Application: c.Args[0], Endpoints: c.List("endpoints")}})
		}),
	}
}

// changeExposure makes the change and, unless it is refused, gives its warnings and then those passed in.
func changeExposure(c *cmdline.Call, h *host.Host, change toolapi.Change, more ...string) error {
	if !h.Store.DryRun() && (c.Bool("force") || c.IsSet("confirm-within")) {
		// The hook's own commit would make the change, and it knows neither flag.
		if err := h.Runner.OutsideHook("a change with --force or --confirm-within"); err != nil {
			return err
		}
	}
	warnings, result, err := h.Runner.ChangeExposure(c.Context, change)
	if err != nil {
		return err
	}
	diag.WarnAll(c, append(warnings, more...))
	return result.Err()
}
