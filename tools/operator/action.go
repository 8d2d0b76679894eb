package operator

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"portcullis/hooks"
	"portcullis/hooks/action"
	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

func actionsCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "actions", Aliases: []string{"list-actions"}, Args: "APP", MinArgs: 1, MaxArgs: 1, Missing: noApplication,
		Summary:  "List an application's actions",
		Examples: []string{"portcullis actions dashboard", "portcullis actions dashboard --schema"},
		Flags: []cmdline.Flag{
			{Name: "schema", Usage: "Print the schema of each action's parameters, as YAML or JSON"},
			cmdline.FormatFlag(), cmdline.OutputFlag(), modelFlag(),
		},
		Run: viewing(func(c *cmdline.Call, h *host.Host, state *unitstate.State) error {
			if c.Bool("schema") && c.IsSet("format") && c.String("format") == cmdline.Tabular {
				return cmdline.Usagef("full schema not compatible with tabular output")
			}
			actions, err := hooks.Actions(h.Store, state, c.Args[0])
			if err != nil {
				return err
			}
			schemas, descriptions := map[string]action.Tree{}, map[string]string{}
			for name, declared := range actions {
				schemas[name], descriptions[name] = declared.Schema, declared.Description
			}
			if c.Bool("schema") {
				return cmdline.Print(c, schemas, nil)
			}
			return cmdline.Print(c, descriptions, func(p *cmdline.Page) {
				if len(actions) == 0 {
					c.Note("No actions defined for %s.", c.Args[0])
					return
				}
				p.Table("Action", "Description")
				for _, name := range slices.Sorted(maps.Keys(actions)) {
					for line := range strings.SplitSeq(strings.TrimSpace(descriptions[name]), "\n") {
						p.Row(name, line)
						name = ""
					}
				}
			})
		}),
	}
}

// actionFlags are the flags that only an action takes.
func actionFlags() []cmdline.Flag {
	return []cmdline.Flag{
		{Name: "params", Value: "FILE", Usage: "Read an action's parameters from a YAML file; arguments win over it"},
		{Name: "string-args", Usage: "Take the value of each KEY=VALUE as text, not as YAML"},
		{Name: "utc", Usage: "Give an action's times in UTC"},
		cmdline.OutputFlag(),
	}
}

func runActionCommand() *cmdline.Command {
	// Juju 2.9, whose name for the command this is, has --wait with or without a time.
	timeout, wait := timeoutFlag(), cmdline.DurationFlag("wait", "")
	timeout.Aliases, wait.Bare, wait.Hidden = nil, timeout.Default, true
	return &cmdline.Command{
		Name: "run-action", Args: "UNIT... NAME [KEY=VALUE...]", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "no unit specified",
		Summary: "Run one of a charm's actions",
		Details: `UNIT may be APP/leader. Parameters are checked against the action's schema before
anything runs; a KEY with dots is a nested one. The action's changes commit if
it exits with 0. If it fails, we exit with 1. "run UNIT NAME" is the same.`,
		Examples: []string{"portcullis run-action dashboard/leader check-login", "portcullis run-action db/0 backup target.path=/srv --format json"},
		Flags:    append(actionFlags(), timeout, wait, cmdline.FormatFlagOf(plain, cmdline.JSON, cmdline.YAML), modelFlag()),
		Run:      runAction,
	}
}

// isUnit reports whether an argument names a unit, or an application's leader.
func isUnit(arg string) bool {
	_, _, ok := unitstate.SplitUnit(strings.Replace(arg, "/leader", "/0", 1))
	return ok
}

// actionArgs splits the arguments of run-action, with Juju's errors.
func actionArgs(args []string) (units []string, name string, params []string, err error) {
	at := slices.IndexFunc(args, func(arg string) bool { return !isUnit(arg) })
	switch {
	case at < 0:
		return nil, "", nil, cmdline.Usagef("no action specified")
	case strings.ContainsAny(args[at], "/="):
		return nil, "", nil, cmdline.Usagef("invalid unit or action name %q", args[at])
	case at == 0:
		return nil, "", nil, cmdline.Usagef("no unit specified")
	}
	for _, unit := range args[:at] {
		if unitstate.ApplicationOf(unit) != unitstate.ApplicationOf(args[0]) {
			return nil, "", nil, cmdline.Usagef("all units must be of the same application")
		}
	}
	for _, arg := range args[at+1:] {
		if key, _, ok := strings.Cut(arg, "="); !ok || slices.Contains(strings.Split(key, "."), "") {
			return nil, "", nil, cmdline.Usagef("argument %q must be of the form key.key.key...=value", arg)
		}
	}
	return args[:at], args[at], args[at+1:], nil
}

func runAction(c *cmdline.Call) error {
	named, name, args, err := actionArgs(c.Args)
	if err != nil {
		return err
	}
	params, err := action.ReadParams(c.String("params"), args, c.Bool("string-args"))
	if err != nil {
		return err
	}
	options := host.OptionsOf(c)
	if !c.IsSet("timeout") {
		options.Timeout = c.Duration("wait")
	}
	return host.Use(options, func(h *host.Host) error {
		units, err := h.Runner.Units("run-action", hooks.Targets{Units: named})
		if err != nil {
			return err
		}
		request, err := checkAction(c, h, units[0], name, params)
		if err != nil {
			return err
		}
		tasks := map[string]*action.Task{}
		var failed error
		for _, unit := range units {
			done := c.Progress("running action " + name + " on " + unit)
			task, err := hooks.RunAction(c.Context, h.Runner, unit, request)
			if done(); task != nil {
				tasks[unit] = task
			}
			if err == nil && task.Status == action.Failed {
				err = fmt.Errorf("action %q failed on %s: %s", name, unit, task.Message)
			}
			if failed = errors.Join(failed, err); hooks.Interrupted(err) {
				break
			}
		}
		if len(tasks) == 0 {
			return failed
		}
		return errors.Join(printTasks(c, tasks), failed)
	})
}

func checkAction(c *cmdline.Call, h *host.Host, unit, name string, params action.Tree) (action.Request, error) {
	request := action.Request{Name: name, Enqueued: time.Now(), Progress: c.Stderr}
	if c.Bool("utc") {
		request.Enqueued = request.Enqueued.UTC()
	}
	state, err := h.Store.Load()
	if err != nil {
		return request, err
	}
	app := unitstate.ApplicationOf(unit)
	actions, err := hooks.Actions(h.Store, state, app)
	if err != nil {
		return request, err
	}
	declared, ok := actions[name]
	if !ok {
		return request, diag.Hinted(fmt.Errorf("action %q not defined on unit %q", name, unit),
			diag.Suggest(name, slices.Collect(maps.Keys(actions)))+"\nrun a shell command with: portcullis run --unit "+unit+" COMMAND")
	}
	var warnings []string
	if request.Params, warnings, err = declared.Check(params); err != nil && declared.Problem == nil {
		err = diag.Hinted(err, "values are read as YAML unless you pass --string-args; see what it takes with: portcullis actions "+app+" --schema")
	}
	diag.WarnAll(c.Console, warnings)
	return request, err
}

// printTasks prints one task's results and output for people, or else every report whole.
func printTasks(c *cmdline.Call, tasks map[string]*action.Task) error {
	if len(tasks) > 1 {
		return cmdline.Print(c, tasks, nil)
	}
	return cmdline.Print(c, tasks, func(p *cmdline.Page) {
		task := slices.Collect(maps.Values(tasks))[0]
		if task.Status == action.Failed {
			p.Linef("Action id %s failed: %s", task.ID, task.Message)
		}
		own := maps.Clone(task.Results)
		for _, key := range append(toolapi.ReservedResults(), "return-code") {
			delete(own, key)
		}
		if len(own) > 0 {
			_ = cmdline.WriteYAML(p, own) // text always encodes, and a page takes every write
			p.Gap()
		}
		for _, stream := range []string{"stdout", "stderr"} {
			if text, ok := task.Results[stream].(string); ok {
				p.Linef("%s", strings.Trim(text, "\n"))
			}
		}
	})
}
