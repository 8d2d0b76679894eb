package hooktool

import (
	"encoding/json"
	"slices"
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
)

func actionGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "action-get", Args: "[<key>[.<key>.<key>...]]", MaxArgs: 1,
		Summary:  "Print the running action's parameters",
		Details:  "They include the defaults. An unknown key prints nothing.",
		Examples: []string{"action-get timeout", "action-get --format json"},
		Flags:    outputFlags(),
		Run: unit.reading(toolapi.ActionPart, func(c *cmdline.Call, v toolapi.UnitView) error {
			value := v.Params
			if len(c.Args) == 1 {
				for key := range strings.SplitSeq(c.Args[0], ".") {
					var inner map[string]json.RawMessage
					_ = json.Unmarshal(value, &inner) // what is no object has no keys
					value = inner[key]
				}
			}
			switch {
			case len(value) == 0 || string(value) == "null":
				return printText(c, cmdline.Scalar(nil), "")
			case value[0] == '{' || value[0] == '[':
				return cmdline.Print(c, cmdline.Scalar(value), nil)
			}
			return printText(c, cmdline.Scalar(value), cmdline.Scalar(value).Smart())
		}),
	}
}

func actionSet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "action-set", Args: "<key>=<value> [...]", MaxArgs: cmdline.Many,
		Summary:  "Add to the running action's results",
		Details:  "A key with dots makes nested results. Values are text.",
		Examples: []string{"action-set backup.path=/var/backups/db.tar backup.size=10G"},
		Run: unit.changing(func(c *cmdline.Call) (toolapi.Change, error) {
			for _, arg := range c.Args {
				if err := checkResult(arg); err != nil {
					return toolapi.Change{}, err
				}
			}
			return toolapi.Change{Action: &toolapi.ActionUpdate{Set: c.Args}}, nil
		}),
	}
}

// maxResultDepth keeps results within what every JSON reader will nest.
const maxResultDepth = 100

func checkResult(arg string) error {
	path, _, ok := strings.Cut(arg, "=")
	if !ok {
		return cmdline.Usagef("argument %q must be of the form key...=value", arg)
	}
	if strings.Count(path, ".") >= maxResultDepth {
		return cmdline.Usagef("key %.40q nests more than %d deep", path, maxResultDepth)
	}
	for key := range strings.SplitSeq(path, ".") {
		if !isDashedWord(key) {
			return cmdline.Usagef("key %q must start and end with lowercase alphanumeric, and contain only lowercase alphanumeric, hyphens and periods", key)
		}
		if slices.Contains(toolapi.ReservedResults(), key) {
			return cmdline.Usagef("cannot set reserved action key %q", key)
		}
	}
	return nil
}

// isDashedWord reports whether text is lower-case letters and digits, with dashes only between them.
func isDashedWord(text string) bool {
	return text != "" && strings.Trim(text, "-") == text && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func actionFail(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "action-fail", Args: "[<failure message>]", MaxArgs: 1,
		Summary:  "Mark the running action as failed",
		Details:  "The action goes on, and its changes still commit if it exits with 0.",
		Examples: []string{`action-fail "cannot reach the database"`},
		Run: unit.changing(func(c *cmdline.Call) (toolapi.Change, error) {
			message := "action failed without reason given, check action for errors"
			if len(c.Args) == 1 {
				message = c.Args[0]
			}
			return toolapi.Change{Action: &toolapi.ActionUpdate{Fail: &message}}, nil
		}),
	}
}

func actionLog(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "action-log", Args: "<message>", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "no message specified",
		Summary:  "Tell whoever runs the action how far it has got",
		Examples: []string{`action-log "copying the database"`},
		Run: unit.changing(func(c *cmdline.Call) (toolapi.Change, error) {
			return toolapi.Change{Action: &toolapi.ActionUpdate{Log: new(strings.Join(c.Args, " "))}}, nil
		}),
	}
}
