package operator

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"portcullis/render/firewall"
	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/ufw"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

func backendFlag(usage string) cmdline.Flag {
	names := []string{backend.NFTables, backend.UFW, backend.Firewalld}
	return cmdline.Flag{Name: "backend", Value: "NAME", Usage: usage, Choices: names, Check: func(name string) error {
		if !slices.Contains(names, strings.ToLower(name)) {
			return fmt.Errorf("use one of: %s", strings.Join(names, ", "))
		}
		return nil
	}}
}

func parseMark(text string) (uint32, error) {
	mark, err := strconv.ParseUint(text, 0, 32)
	if err != nil || bits.OnesCount64(mark) != 1 {
		return 0, fmt.Errorf("%q is not a single bit of a 32-bit mark; write one such as %#x", text, ufw.DefaultMark)
	}
	return uint32(mark), nil
}

func firewallEnableCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "enable",
		Summary: "Start enforcing ports, exposure and the policy",
		Details: `It works with the firewall that the host runs: firewalld, ufw or plain
nftables. It never starts one, and changes nobody else's rule. If the system's
own front end is installed but stopped, it does nothing unless you choose
--backend nftables. What is enforced comes back after a reboot or a reload.

With --audit it drops nothing and opens nothing, and "portcullis firewall log"
lists who would have been shut out.

Run again, it repairs drift, or moves to the backend or mode that you name.`,
		Examples: []string{"portcullis firewall enable", "portcullis firewall enable --audit", "portcullis firewall enable --backend nftables --confirm-within 60s"},
		Flags: guardedFlags(
			backendFlag("Use this backend instead of choosing one"),
			cmdline.Flag{Name: "audit", Usage: "Only log who would be shut out"},
			cmdline.Flag{Name: "enforce", Usage: "Leave audit mode"},
			cmdline.Flag{
				Name: "mark", Value: "BIT",
				Usage: "On ufw, mark allowed packets with this bit instead of picking a free one",
				Check: parses(parseMark),
			},
			cmdline.FormatFlag()),
		Run: host.RunReporting(func(c *cmdline.Call, h *host.Host) error {
			settings := firewall.Settings{Backend: strings.ToLower(c.String("backend"))}
			settings.Mark, _ = parseMark(c.String("mark")) // 0 if it was not given
			switch audit, enforce := c.Bool("audit"), c.Bool("enforce"); {
			case audit && enforce:
				return cmdline.Usagef("--audit and --enforce are opposites; give one of them")
			case audit:
				settings.Mode = firewall.Audit
			case enforce:
				settings.Mode = firewall.Enforce
			}
			enabled, err := h.Firewall.Enable(c.Context, settings)
			if enabled == nil {
				return err
			}
			return errors.Join(err, cmdline.Print(c, enabled, func(p *cmdline.Page) {
				switch {
				case err != nil || h.Store.DryRun():
				case enabled.Mode == firewall.Audit:
					p.Linef("The firewall is on, with the %s backend, in audit mode: it drops nothing and opens nothing.", enabled.Backend)
				default:
					p.Linef("The firewall is on, with the %s backend.", enabled.Backend)
				}
			}))
		}),
	}
}

func firewallDisableCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "disable",
		Summary: "Stop enforcing, and remove all that the firewall wrote",
		Details: `The host's own firewall then decides alone: without a front end, closed ports
open again, and with one, exposed ports close. The policy stays stored.`,
		Examples: []string{"portcullis firewall disable"},
		Flags:    guardedFlags(),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			wasOn, err := h.Firewall.Disable(c.Context)
			switch {
			case err != nil || h.Store.DryRun():
			case wasOn:
				fmt.Fprintln(c.Stdout, "The firewall is off.")
			default:
				fmt.Fprintf(c.Stdout, "The firewall is already off in %s.\n", h.Store.Dir())
			}
			return err
		}),
	}
}
