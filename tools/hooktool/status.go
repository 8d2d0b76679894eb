package hooktool

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
)

func applicationFlag(verb string) cmdline.Flag {
	return cmdline.Flag{Name: "application", Aliases: []string{"service"}, Usage: verb + " the application's status; only its leader may"}
}

func statusSet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "status-set", Args: "<maintenance | blocked | waiting | active> [message]",
		MinArgs: 1, MaxArgs: 2, Missing: "invalid args, require <status> [message]",
		Summary:  "Set the status of the unit's workload",
		Details:  `"portcullis status" shows it once the hook has succeeded.`,
		Examples: []string{`status-set active "serving on port 80"`},
		Flags:    []cmdline.Flag{applicationFlag("Set")},
		Run: unit.changing(func(c *cmdline.Call) (toolapi.Change, error) {
			status := unitstate.Status{Code: c.Args[0], Message: strings.Join(c.Args[1:], "")}
			if codes := []string{"maintenance", "blocked", "waiting", "active"}; !slices.Contains(codes, status.Code) {
				return toolapi.Change{}, cmdline.Usagef("invalid status %q, expected one of %v", status.Code, codes)
			}
			return toolapi.Change{Status: &toolapi.Status{Status: status, Application: c.Bool("application")}}, nil
		}),
	}
}

// statusDetails is a status as status-get prints it. Message and Data are
// there only with --include-data.
type statusDetails struct {
	Message *string                  `json:"message,omitempty" yaml:"message,omitempty"`
	Status  string                   `json:"status" yaml:"status"`
	Data    *map[string]string       `json:"status-data,omitempty" yaml:"status-data,omitempty"`
	Units   map[string]statusDetails `json:"units,omitempty" yaml:"units,omitempty"`
}

func statusGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name:     "status-get",
		Summary:  "Print the status of the unit's workload",
		Examples: []string{"status-get", "status-get --include-data --format json"},
		Flags:    outputFlags(applicationFlag("Print"), cmdline.Flag{Name: "include-data", Usage: "Print the message too"}),
		Run: unit.reading(toolapi.StatusPart, func(c *cmdline.Call, v toolapi.UnitView) error {
			detail := func(status unitstate.Status) statusDetails {
				details := statusDetails{Status: cmp.Or(status.Code, "unknown")}
				if c.Bool("include-data") {
					details.Message, details.Data = &status.Message, &map[string]string{}
				}
				return details
			}
			details := detail(v.Status)
			if c.Bool("application") {
				if !v.Leader {
					return toolapi.ErrNotLeader
				}
				details = detail(v.Application.Status)
				details.Units = map[string]statusDetails{}
				for name, status := range v.Application.Units {
					details.Units[name] = detail(status)
				}
			}
			switch {
			case c.String("format") == cmdline.Smart && !c.Bool("include-data"):
				return printText(c, details, details.Status)
			case c.Bool("application"):
				return cmdline.Print(c, map[string]statusDetails{"application-status": details}, nil)
			}
			return cmdline.Print(c, details, nil)
		}),
	}
}

func applicationVersionSet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "application-version-set", Args: "<new-version>", MinArgs: 1, MaxArgs: 1, Missing: "no version specified",
		Summary:  "Say which version of the workload is installed",
		Examples: []string{"application-version-set 23.0.0"},
		Run:      unit.changing(func(c *cmdline.Call) (toolapi.Change, error) { return toolapi.Change{Version: &c.Args[0]}, nil }),
	}
}

func isLeader(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name:     "is-leader",
		Summary:  "Print whether the unit leads its application",
		Details:  "The leader is the unit with the lowest number.",
		Examples: []string{"is-leader --format json"},
		Flags:    outputFlags(),
		Run: unit.reading(toolapi.BasicsPart, func(c *cmdline.Call, v toolapi.UnitView) error {
			leads := cmdline.Scalar(strconv.FormatBool(v.Leader))
			return printText(c, leads, leads.Smart())
		}),
	}
}

func jujuLog(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "juju-log", Args: "<message>", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "no message specified",
		Summary: "Write a message to the log",
		Details: `It goes to the journal ("journalctl -t portcullis"). With no journal, or under
--root, it goes to log/units.log in the state folder. It is kept even if the hook fails.`,
		Examples: []string{`juju-log -l WARNING "no database yet"`},
		Flags: []cmdline.Flag{
			{Name: "log-level", Aliases: []string{"l"}, Value: "LEVEL", Default: "INFO", Usage: "TRACE, DEBUG, INFO, WARNING, ERROR or CRITICAL"},
			{Name: "debug", Usage: "Log at level DEBUG"},
			{Name: "format", Value: "FORMAT", Hidden: true},
		},
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			level := strings.ToUpper(c.String("log-level"))
			switch {
			case c.Bool("debug"):
				level = "DEBUG"
			case level == "WARN":
				level = "WARNING"
			case !slices.Contains([]string{"TRACE", "DEBUG", "WARNING", "ERROR", "CRITICAL"}, level):
				level = "INFO" // as in Juju, a bad level does not lose the message
			}
			return session.Log(level, strings.Join(c.Args, " "))
		}),
	}
}
