package operator

import (
	"errors"
	"strings"

	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate/ports"
)

func inventoryHostFlag() cmdline.Flag {
	return cmdline.Flag{Name: "host", Value: "NAME", Usage: "Use this host's entry of an inventory, in place of the machine's own hostname"}
}

func nodeLabelFlag() cmdline.Flag {
	return cmdline.Flag{Name: "label", Value: "KEY=VALUE", Usage: "A label of this host, for a Cilium policy's nodeSelector; repeat it for each",
		Check: func(value string) error {
			for _, label := range cmdline.SplitList(value) {
				if key, _, hasValue := strings.Cut(label, "="); key == "" || !hasValue {
					return errors.New("write KEY=VALUE, or KEY= for a label with no value")
				}
			}
			return nil
		}}
}

// policyFilesOf returns the files that the command line names, and the host that it describes.
func policyFilesOf(c *cmdline.Call) firewall.PolicyFiles {
	files := firewall.PolicyFiles{Paths: c.Args, Host: c.String("host"), Labels: map[string]string{}}
	for _, label := range c.Lists("label") {
		key, value, _ := strings.Cut(label, "=")
		files.Labels[key] = value
	}
	return files
}

func firewallLoadCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "load",
		Args:    "FILE...",
		MinArgs: 1,
		MaxArgs: cmdline.Many,
		Summary: "Replace the policy with the union of some files",
		Details: `Each file is a Portcullis policy, a Cargoship inventory or a
CiliumNetworkPolicy. List files are copied now, so load again when one changes.
If anything is wrong, every problem is listed and nothing changes. Otherwise it
prints what came and went; "portcullis rollback" brings the earlier policy back.`,
		Examples: []string{
			"portcullis firewall load policy.yaml blocklist.yaml",
			"portcullis firewall load inventory.yaml --host node1",
			"portcullis firewall load policy.yaml --confirm-within 60s",
		},
		Flags: guardedFlags(inventoryHostFlag(), nodeLabelFlag(), cmdline.FormatFlag()),
		Run: host.RunReporting(func(c *cmdline.Call, h *host.Host) error {
			loaded, err := h.Firewall.Load(c.Context, policyFilesOf(c))
			if loaded == nil {
				return err
			}
			return errors.Join(err, cmdline.Print(c, loaded, func(p *cmdline.Page) {
				printDifference(p, loaded.String(), "the policy is unchanged")
			}))
		}),
	}
}

func firewallPlanCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "plan",
		Args:    "[FILE...]",
		MaxArgs: cmdline.Many,
		Summary: "Show what would change in the firewall",
		Details: `With files, it checks them and shows what loading them would change in the
policy. With none, it shows how what is enforced differs from the stored state:
what "sync" would repair or, with the firewall off, what "enable" would enforce.
It changes nothing.`,
		Examples: []string{"portcullis firewall plan policy.yaml", "portcullis firewall plan --format json"},
		Flags:    []cmdline.Flag{inventoryHostFlag(), nodeLabelFlag(), cmdline.FormatFlag()},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			var plan firewall.Preview
			var err error
			switch {
			case len(c.Args) > 0:
				plan, err = firewall.PreviewLoad(c.Context, h.Enforcer, policyFilesOf(c))
			case c.IsSet("host"):
				err = cmdline.Usagef("--host picks an entry of an inventory; name the inventory's file too")
			case c.IsSet("label"):
				err = cmdline.Usagef("--label is for a Cilium policy; name the policy's file too")
			default:
				plan, err = firewall.PreviewSync(c.Context, h.Enforcer)
			}
			if err != nil {
				return err
			}
			return cmdline.Print(c, plan, func(p *cmdline.Page) {
				lines := plan.String()
				if len(plan.Actions) > 0 {
					lines += "~ " + strings.Join(plan.Actions, "\n~ ") + "\n"
				}
				printDifference(p, lines, "nothing would change")
			})
		}),
	}
}

func firewallShowCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "show",
		Summary: "Print the stored policy as a file that load takes back",
		Details: `The output is one policy file, whatever the policy was loaded from. Its lists
are written out in it, so it needs no other file. The units' ports and exposure
are no part of it: see "portcullis ports".`,
		Examples: []string{"portcullis firewall show", "portcullis firewall show --format json"},
		Flags:    []cmdline.Flag{cmdline.FormatFlagOf(cmdline.YAML, cmdline.JSON)},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			document, err := firewall.Show(h.Enforcer)
			if err != nil {
				return err
			}
			return cmdline.Print(c, document, nil)
		}),
	}
}

// printDifference prints lines that begin with "+", "-" or "~", or else ifNone.
func printDifference(p *cmdline.Page, lines, ifNone string) {
	if lines == "" {
		p.Linef("%s", ifNone)
	}
	colours := map[byte]cmdline.Colour{'+': cmdline.Green, '-': cmdline.Red, '~': cmdline.Yellow}
	for line := range strings.Lines(lines) {
		p.Linef("%s", p.Paint(colours[line[0]], strings.TrimSuffix(line, "\n")))
	}
}

func firewallReleaseCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "release",
		Args:    "RANGE",
		MinArgs: 1,
		MaxArgs: 1,
		Summary: "Hand a closed range back to the host's own firewall",
		Details: `A range that a unit has closed stays shut, in case something still listens
there. Release it to let another program use it. A range that is still open
cannot be released.`,
		Examples: []string{"portcullis firewall release 80/tcp", "portcullis firewall release 5404-5405/udp"},
		Flags:    guardedFlags(),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			r, err := ports.Parse(c.Args[0])
			if err != nil {
				return &cmdline.UsageError{Err: err}
			}
			released, err := h.Firewall.Release(c.Context, r)
			if err == nil && !released {
				c.Warn("no unit keeps %s shut, so there is nothing to release", r)
			}
			return err
		}),
	}
}
