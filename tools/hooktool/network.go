package hooktool

import (
	"fmt"
	"slices"

	"portcullis/hooks/network"
	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/relation"
)

func unitGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "unit-get", Args: "<setting>", MinArgs: 1, MaxArgs: 1, Missing: "no setting specified",
		Summary:  "Print the unit's private-address or public-address",
		Details:  "Both are the address of the interface that has the default route.",
		Examples: []string{"unit-get private-address"},
		Flags:    outputFlags(),
		Run: unit.reading(toolapi.BasicsPart, func(c *cmdline.Call, _ toolapi.UnitView) error {
			if c.Args[0] != "private-address" && c.Args[0] != "public-address" {
				return cmdline.Usagef("unknown setting %q", c.Args[0])
			}
			info, err := network.Primary()
			if err != nil {
				return err
			}
			return printText(c, info.Address(), info.Address())
		}),
	}
}

// networkParts is the parts of the answer that flags ask for.
type networkParts struct {
	Bind    string   `json:"bind-address,omitempty" yaml:"bind-address,omitempty"`
	Egress  []string `json:"egress-subnets,omitempty" yaml:"egress-subnets,omitempty"`
	Ingress string   `json:"ingress-address,omitempty" yaml:"ingress-address,omitempty"`
}

func networkGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "network-get", Args: "<binding-name>", MinArgs: 1, MaxArgs: 1, Missing: "no arguments specified",
		Summary:  "Print the addresses for an endpoint",
		Details:  "Every endpoint has those of the interface that has the default route.",
		Examples: []string{"network-get website --bind-address", "network-get db --format json"},
		Flags: outputFlags(
			cmdline.Flag{Name: "bind-address", Aliases: []string{"primary-address"}, Usage: "Print the address to listen on"},
			cmdline.Flag{Name: "ingress-address", Usage: "Print the address for others to connect to"},
			cmdline.Flag{Name: "egress-subnets", Usage: "Print the networks that outgoing traffic comes from"},
			cmdline.Flag{Name: "relation", Aliases: []string{"r"}, Value: "ID", Hidden: true},
		),
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			v, err := session.View(toolapi.BasicsPart)
			if err == nil && c.IsSet("relation") {
				_, _, err = askRelation(c, session, "")
			}
			if err != nil {
				return err
			}
			if c.Args[0] != relation.JujuInfo && !slices.Contains(v.Endpoints, c.Args[0]) {
				return fmt.Errorf("no network config found for binding %q", c.Args[0])
			}
			info, err := network.Primary()
			if err != nil {
				return err
			}
			return printNetwork(c, info)
		}),
	}
}

func printNetwork(c *cmdline.Call, info network.Info) error {
	var parts networkParts
	asked := 0
	if c.Bool("bind-address") {
		parts.Bind, asked = info.Address(), asked+1
	}
	if c.Bool("ingress-address") {
		parts.Ingress, asked = info.Address(), asked+1
	}
	if c.Bool("egress-subnets") {
		parts.Egress, asked = info.EgressSubnets, asked+1
	}
	switch {
	case asked == 0:
		return cmdline.Print(c, info, nil)
	case asked > 1:
		return cmdline.Print(c, parts, nil)
	case parts.Egress != nil:
		return printList(c, parts.Egress)
	}
	return printText(c, info.Address(), info.Address())
}
