package operator

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"portcullis/hooks"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

const plain = "plain"

// shellText joins a command's words as Juju does. One word is shell text. Of
// several, those with a space, quote, dollar or backslash are quoted.
func shellText(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"$\\") {
			quoted[i] = `"` + escape.Replace(word) + `"`
		}
	}
	return strings.Join(quoted, " ")
}

// passOutcome makes the exit status of a hook or command ours.
func passOutcome(status int, err error) error {
	if failed, ok := errors.AsType[*hooks.HookError](err); ok {
		status = failed.Status
	}
	return cmdline.PassStatus(status, err)
}

func runCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "run", Aliases: []string{"exec"}, Args: "COMMAND | UNIT NAME [KEY=VALUE...]", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "no commands specified",
		Summary: "Run a shell command in a unit's context, or an action",
		Details: `The command runs in bash, in the unit's charm folder, with the hook tools on
its PATH. Its output and exit status pass through. Its changes commit whatever
that status is, as in Juju; a signal or the time-out discards them. Several
units run one after another, and the first status other than 0 is ours.
Put "--" before a command whose own options are separate words.

With no --unit or other target, "run UNIT NAME" runs an action, as in Juju 3:
see "portcullis run-action --help".`,
		Examples: []string{`portcullis run --unit dashboard/0 "opened-ports --endpoints"`, "portcullis exec --all -- open-port --endpoints db 3306"},
		Flags: append([]cmdline.Flag{
			{Name: "unit", Aliases: []string{"u"}, Value: "UNIT", Usage: `Run on these units, separated by commas; "APP/leader" works too`},
			{Name: "application", Aliases: []string{"a", "app"}, Value: "APP", Usage: "Run on every unit of these applications"},
			{Name: "all", Usage: "Run on every unit"},
			{Name: "machine", Value: "ID", Usage: "Run for no unit, on machine 0: this one"},
			timeoutFlag(), cmdline.FormatFlagOf(plain, cmdline.JSON, cmdline.YAML), modelFlag(),
		}, slices.Concat(inRelationFlags(), actionFlags())...),
		Run: func(c *cmdline.Call) error {
			targets := hooks.Targets{Units: c.Lists("unit"), Applications: c.Lists("application"), All: c.Bool("all")}
			named := len(targets.Units)+len(targets.Applications) > 0
			switch {
			case !c.IsSet("machine") && !named && !targets.All && isUnit(c.Args[0]):
				return runAction(c)
			case slices.ContainsFunc(actionFlags(), func(f cmdline.Flag) bool { return c.IsSet(f.Name) }):
				return cmdline.Usagef("--params, --string-args, --utc and --output are for an action; run one with: portcullis run UNIT NAME")
			case targets.All && named:
				return cmdline.Usagef("You cannot specify --all and individual units or applications")
			case c.IsSet("machine") && (named || targets.All || c.String("machine") != "0"):
				return cmdline.Usagef("--machine takes 0, which is this machine, and no other target")
			case !c.IsSet("machine") && !named && !targets.All:
				return cmdline.Usagef("You must specify a target, either through --all, --machine, --application or --unit")
			}
			return host.Use(host.OptionsOf(c), func(h *host.Host) error {
				command := hooks.Command{Name: c.Command.Name, Script: shellText(c.Args), In: inRelation(c), Stdout: c.Stdout, Stderr: c.Stderr}
				if c.IsSet("machine") {
					return passOutcome(h.Runner.RunAlone(c.Context, command))
				}
				units, err := h.Runner.Units(command.Name, targets)
				if err != nil {
					return err
				}
				if len(units) == 1 && c.String("format") == plain {
					return passOutcome(h.Runner.Run(c.Context, units[0], command))
				}
				return runOnEach(c, h, units, command)
			})
		},
	}
}

// task is one unit's result, in the form of Juju's.
type task struct {
	Results results `json:"results" yaml:"results"`
	Status  string  `json:"status" yaml:"status"`
	Message string  `json:"message,omitempty" yaml:"message,omitempty"`
	Unit    string  `json:"unit" yaml:"unit"`
}

type results struct {
	Code   int    `json:"return-code" yaml:"return-code"`
	Stderr string `json:"stderr,omitempty" yaml:"stderr,omitempty"`
	Stdout string `json:"stdout,omitempty" yaml:"stdout,omitempty"`
}

func runOnEach(c *cmdline.Call, h *host.Host, units []string, command hooks.Command) error {
	tasks, status := map[string]task{}, 0
	var withOutput []task
	var failed error
	for _, unit := range units {
		var stdout, stderr bytes.Buffer
		command.Stdout, command.Stderr = &stdout, &stderr
		done := c.Progress("running on " + unit)
		code, err := h.Runner.Run(c.Context, unit, command)
		done()
		t := task{Unit: unit, Status: "completed", Results: results{Code: code, Stdout: stdout.String(), Stderr: stderr.String()}}
		if hook, ok := errors.AsType[*hooks.HookError](err); ok {
			t.Status, t.Message, t.Results.Code = "failed", hook.Err.Error(), hook.Status
		}
		if stdout.Len()+stderr.Len() > 0 {
			withOutput = append(withOutput, t)
		}
		tasks[unit], status, failed = t, cmp.Or(status, t.Results.Code), errors.Join(failed, err)
		if hooks.Interrupted(err) {
			break
		}
	}
	if c.String("format") != plain {
		return cmdline.PassStatus(status, errors.Join(cmdline.Print(c, tasks, nil), failed))
	}
	var lost error
	for _, t := range withOutput {
		r := t.Results
		if len(withOutput) > 1 {
			r.Stdout = t.Unit + ":\n" + r.Stdout
			if !strings.HasSuffix(r.Stdout, "\n") {
				r.Stdout += "\n"
			}
		}
		if r.Stdout != "" {
			lost = cmp.Or(lost, c.Output([]byte(r.Stdout)))
		}
		fmt.Fprint(c.Stderr, r.Stderr)
	}
	return cmdline.PassStatus(status, errors.Join(failed, lost))
}
