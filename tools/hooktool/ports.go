package hooktool

import (
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/ports"
)

func openPort(unit caller) *cmdline.Command {
	tool := portTool(unit, "open", func(p *toolapi.Port) toolapi.Change { return toolapi.Change{Open: p} })
	tool.Summary = "Open a port or range for the unit"
	tool.Details = `With no --endpoints the range is open on all endpoints, including those that
a later charm adds. Only those whom "portcullis expose" names can reach it.
A range may not overlap another on the machine, unless the same unit opens
the same range again. In a hook, the change takes effect when the hook succeeds.`
	tool.Examples = []string{"open-port 443", "open-port 8000-8099/udp --endpoints db,db-admin", "open-port icmp"}
	return tool
}

func closePort(unit caller) *cmdline.Command {
	tool := portTool(unit, "close", func(p *toolapi.Port) toolapi.Change { return toolapi.Change{Close: p} })
	tool.Summary = "Close a port or range of the unit"
	tool.Details = `Name the range as it was opened: ranges are never split. Closing one endpoint
of a range that is open on all leaves it open on the charm's others. With the
firewall on, a closed range stays shut until its unit is removed or
"portcullis firewall release" names it.`
	tool.Examples = []string{"close-port 443", "close-port 3306 --endpoints db-admin"}
	return tool
}

func portTool(unit caller, verb string, wrap func(*toolapi.Port) toolapi.Change) *cmdline.Command {
	return &cmdline.Command{
		Name:    verb + "-port",
		Args:    "<port>[/<protocol>] or <from>-<to>[/<protocol>] or icmp",
		MinArgs: 1, MaxArgs: 1, Missing: "no port or range specified",
		Flags: []cmdline.Flag{
			{Name: "endpoints", Value: "ENDPOINTS", Usage: "The endpoints to " + verb + " it on, separated by commas (default all)"},
			deprecatedFormatFlag(),
		},
		Run: func(c *cmdline.Call) error {
			r, err := ports.Parse(c.Args[0])
			if err != nil {
				return &cmdline.UsageError{Err: err}
			}
			port := &toolapi.Port{Range: r, Endpoints: c.List("endpoints")}
			if len(port.Endpoints) == 0 && strings.Contains(c.String("endpoints"), ",") {
				return cmdline.Usagef("--endpoints %q names no endpoint; leave the option out to mean all of them", c.String("endpoints"))
			}
			if toolapi.InJujuHook(c.Env) {
				return unit.outside.MirrorPortCall(c, jujuArgs(c, port), wrap(port))
			}
			warnOfFormat(c)
			return unit.changing(func(*cmdline.Call) (toolapi.Change, error) { return wrap(port), nil })(c)
		},
	}
}

// jujuArgs is the call as it was typed, unless its list of endpoints has an
// empty item, which Juju would read as all endpoints.
func jujuArgs(c *cmdline.Call, port *toolapi.Port) []string {
	if strings.Count(c.String("endpoints"), ",") < max(len(port.Endpoints), 1) {
		return c.Typed
	}
	return []string{"--endpoints", strings.Join(port.Endpoints, ","), port.Range.String()}
}

func openedPorts(unit caller) *cmdline.Command {
	list := unit.reading(toolapi.PortsPart, func(c *cmdline.Call, v toolapi.UnitView) error {
		lines, withEndpoints := make([]string, len(v.Ports)), c.Bool("endpoints")
		for i, open := range v.Ports {
			if lines[i] = open.Range.String(); withEndpoints {
				lines[i] = open.String()
			}
		}
		return printList(c, lines)
	})
	return &cmdline.Command{
		Name:     "opened-ports",
		Summary:  "List the unit's open ports and ranges",
		Details:  `The list includes the changes that this hook has made. "*" means all endpoints.`,
		Examples: []string{"opened-ports", "opened-ports --endpoints --format json"},
		Flags:    outputFlags(cmdline.Flag{Name: "endpoints", Usage: "Show the endpoints that each range is open on"}),
		Run: func(c *cmdline.Call) error {
			if toolapi.InJujuHook(c.Env) {
				return unit.outside.MirrorPortCall(c, c.Typed, toolapi.Change{})
			}
			return list(c)
		},
	}
}
