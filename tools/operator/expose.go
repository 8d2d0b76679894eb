package operator

import (
	"portcullis/hooks"
	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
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
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			exposure := &toolapi.Exposure{Application: c.Args[0], Endpoints: c.List("endpoints"), Spaces: c.List("to-spaces"), CIDRs: c.List("to-cidrs")}
			err := m.ChangeExposure(c.Context, toolapi.Change{Expose: exposure})
			if hooks.Stands(err) && len(exposure.Spaces)+len(exposure.CIDRs) == 0 && (c.IsSet("to-spaces") || c.IsSet("to-cidrs")) {
				c.Warn("the list of sources is empty, which lets everyone in; to undo this: portcullis rollback")
			}
			return err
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
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			return m.ChangeExposure(c.Context, toolapi.Change{Unexpose: &toolapi.Exposure{Application: c.Args[0], Endpoints: c.List("endpoints")}})
		}),
	}
}
