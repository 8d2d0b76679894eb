package operator

import "portcullis/tools/cmdline"

func overridesGroup() *cmdline.Command {
	return &cmdline.Command{
		Name:     "overrides",
		Summary:  "Check and apply Horizon policy overrides",
		Examples: []string{"portcullis overrides diff policy.zip", "portcullis overrides apply policy.zip"},
		Subcommands: []*cmdline.Command{
			overridesCheckCommand(), overridesDiffCommand(), overridesCanCommand(),
			overridesTestCommand(), overridesMatrixCommand(), overridesUpgradeCommand(),

			overridesApplyCommand(), overridesClearCommand(), overridesStatusCommand(),
		},
	}
}
