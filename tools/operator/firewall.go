package operator

import "portcullis/tools/cmdline"

func firewallGroup() *cmdline.Command {
	return &cmdline.Command{
		Name:     "firewall",
		Summary:  "Enforce ports, exposure and a policy on this host",
		Details:  `Nothing is enforced until "portcullis firewall enable". A deny always wins.`,
		Examples: []string{"portcullis firewall enable", "portcullis firewall explain --from 10.1.1.7 443/tcp"},
		Subcommands: []*cmdline.Command{
			firewallEnableCommand(),
			firewallDisableCommand(),
			firewallStatusCommand(),
			firewallLogCommand(),
			firewallLoadCommand(),
			firewallPlanCommand(),
			firewallShowCommand(),
			firewallExplainCommand(),
			firewallReleaseCommand(),

			// Changing it from afar.
			firewallConfirmCommand(), firewallPushCommand(), firewallTimerCommand(), firewallReceiveCommand(),
		},
	}
}
