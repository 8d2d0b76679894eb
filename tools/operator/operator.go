// Package operator is the commands that people type. Each one parses its
// arguments, calls one part of a host.Host and prints the answer.
package operator

import (
	"slices"

	"portcullis/tools/cmdline"
	"portcullis/tools/hooktool"
	"portcullis/tools/host"
	"portcullis/tools/subordinate"
)

// Build says which build of the program this is.
type Build struct {
	Version string `json:"version" yaml:"version"`
	Commit  string `json:"commit" yaml:"commit"`
}

// Root returns the portcullis command, with everything under it.
func Root(build Build) *cmdline.Command {
	return &cmdline.Command{
		Name:    "portcullis",
		Summary: "Hook tools for Juju charm units, with a host firewall that follows them",
		Details: `Every change is committed to the stored state, and the machine is then
brought into line with it. "portcullis COMMAND --help" explains a command.`,
		Examples: []string{
			"portcullis deploy docs/examples/dashboard",
			"portcullis expose dashboard --to-cidrs 10.1.1.0/24",
			"portcullis ports",
		},
		Subcommands: slices.Concat(
			section("Charms", deployCommand(), configCommand(), attachResourceCommand(), refreshCommand(),
				addUnitCommand(), removeUnitCommand(), removeApplicationCommand(), adoptCommand(), followCommand()),
			section("Relations", integrateCommand(), removeRelationCommand(), showUnitCommand()),
			section("Secrets", secretCommands()...),
			section("Running", runCommand(), actionsCommand(), runActionCommand(), hookCommand(), resolvedCommand(),
				updateStatusCommand(), modelConfigCommand()),
			section("Exposure", exposeCommand(), unexposeCommand(), showApplicationCommand(), exportBundleCommand(),
				spacesCommand(), addSpaceCommand(), moveToSpaceCommand(), removeSubnetCommand(), removeSpaceCommand()),
			section("Looking", statusCommand(), portsCommand(), historyCommand(), doctorCommand()),
			section("Firewall and policy overrides", firewallGroup(), overridesGroup()),
			section("Upkeep", syncCommand(), rollbackCommand(), restoreCommand(), installToolsCommand(),
				completionCommand(), manualGroup(), versionCommand(build), subordinate.Command()),
			section("Hook tools", hooktool.Commands(host.Tools{})...),
		),
	}
}

func section(heading string, commands ...*cmdline.Command) []*cmdline.Command {
	for _, command := range commands {
		command.Section = heading
	}
	return commands
}
