package operator

import (
	"net/netip"
	"strings"

	"portcullis/hooks/lifecycle"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/policy"
)

type spaceInfo struct {
	Name    string   `json:"name" yaml:"name"`
	Subnets []string `json:"subnets" yaml:"subnets"`
}

func spacesCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "spaces", Aliases: []string{"list-spaces"},
		Summary:  "List the spaces and their subnets",
		Details:  "A space is a name for some subnets, for use in expose and in a policy's trusted list.",
		Examples: []string{"portcullis spaces"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag(), cmdline.OutputFlag(), modelFlag()},
		Run: viewing(func(c *cmdline.Call, _ *host.Host, state *unitstate.State) error {
			var spaces []spaceInfo
			for _, name := range state.Spaces.Names() {
				subnets := expose.Entry{Spaces: []string{name}}.Sources(state.Spaces)
				spaces = append(spaces, spaceInfo{Name: name, Subnets: append([]string{}, subnets...)})
			}
			return cmdline.Print(c, map[string][]spaceInfo{"spaces": spaces}, func(p *cmdline.Page) {
				p.Table("Name", "Subnets")
				for _, space := range spaces {
					p.Row(space.Name, strings.Join(space.Subnets, ", "))
				}
			})
		}),
	}
}

// changingSpaces makes a Command.Run of an edit to the spaces. The arguments
// from the one at cidrsFrom on are subnets.
func changingSpaces(cidrsFrom int, edit func(state *unitstate.State, name string, subnets []netip.Prefix) error) func(*cmdline.Call) error {
	return host.Run(func(c *cmdline.Call, h *host.Host) error {
		var subnets []netip.Prefix
		for _, text := range cmdline.SplitList(strings.Join(c.Args[cidrsFrom:], ",")) {
			subnet, err := expose.ParseCIDR(text)
			if err != nil {
				return diag.Hinted(err, expose.CIDRHint)
			}
			if warning := policy.WidenedPrefix(text); warning != "" {
				c.Warn("%s", warning)
			}
			subnets = append(subnets, subnet)
		}
		return lifecycle.ChangeSpaces(c.Context, h.Committer, c.Command.Name+" "+strings.Join(c.Args, " "), func(state *unitstate.State) error {
			return edit(state, c.Args[0], subnets)
		})
	})
}

func addSpaceCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "add-space", Args: "NAME [CIDR...]", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "space name is required",
		Summary:  "Add a space, with its subnets",
		Examples: []string{"portcullis add-space office 10.1.1.0/24 fd00:1::/64"},
		Flags:    guardedFlags(modelFlag()),
		Run: changingSpaces(1, func(state *unitstate.State, name string, subnets []netip.Prefix) error {
			return state.Spaces.Add(name, subnets)
		}),
	}
}

func moveToSpaceCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "move-to-space", Args: "SPACE CIDR...", MinArgs: 2, MaxArgs: cmdline.Many,
		Summary:  "Put subnets in a space, creating them or taking them from another",
		Examples: []string{"portcullis move-to-space office 10.1.2.0/24"},
		Flags:    guardedFlags(modelFlag()),
		Run: changingSpaces(1, func(state *unitstate.State, name string, subnets []netip.Prefix) error {
			return state.Spaces.Move(name, subnets)
		}),
	}
}

func removeSubnetCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "remove-subnet", Args: "CIDR...", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "CIDR is required",
		Summary:  "Take subnets out of their spaces",
		Examples: []string{"portcullis remove-subnet 10.1.2.0/24"},
		Flags:    guardedFlags(modelFlag()),
		Run: changingSpaces(0, func(state *unitstate.State, _ string, subnets []netip.Prefix) error {
			for _, subnet := range subnets {
				if err := state.Spaces.RemoveSubnet(subnet); err != nil {
					return err
				}
			}
			return nil
		}),
	}
}

func removeSpaceCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "remove-space", Args: "SPACE", MinArgs: 1, MaxArgs: 1, Missing: "space name is required",
		Summary:  "Remove a space with its subnets",
		Details:  "An exposure to the space stays, and lets nobody in until the space is added again.",
		Examples: []string{"portcullis remove-space office"},
		Flags:    guardedFlags(modelFlag()),
		Run:      changingSpaces(1, func(state *unitstate.State, name string, _ []netip.Prefix) error { return state.RemoveSpace(name) }),
	}
}
