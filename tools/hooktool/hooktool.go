// Package hooktool is the tools that hooks call. Their flags, output and error
// texts are Juju's, so that a charm cannot tell the difference.
package hooktool

import (
	"errors"
	"fmt"
	"strings"

	"portcullis/hooks"
	"portcullis/hooks/juju"
	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// Commands returns every hook tool.
func Commands() []*cmdline.Command {
	all := []*cmdline.Command{
		openPort(), closePort(), openedPorts(), renderSet(),
		configGet(), resourceGet(), statusGet(), statusSet(), applicationVersionSet(), jujuLog(),
		isLeader(), leaderGet(), leaderSet(), stateGet(), stateSet(), stateDelete(),
		unitGet(), networkGet(), relationIDs(),
	}
	for _, tool := range all {
		tool.Terse = true
	}
	return all
}

// CheckContext returns an error unless the environment says which unit a tool is for.
func CheckContext(tool string, env hooks.Environ) error {
	if env.Get("JUJU_CONTEXT_ID") != "" || env.Get("JUJU_UNIT_NAME") != "" {
		return nil
	}
	return diag.Hinted(errors.New("JUJU_CONTEXT_ID not set"), fmt.Sprintf(
		"call %[1]s from a hook, or with: portcullis run --unit UNIT '%[1]s ...', or set JUJU_UNIT_NAME; see: portcullis help %[1]s", tool))
}

// call is one run of a hook tool for a unit of ours.
type call struct {
	*cmdline.Call
	session toolapi.Session
}

// forUnit makes a Command.Run that acts for the caller's unit. Inside a real
// Juju's hook, the call goes to Juju's tool of the same name instead.
func forUnit(run func(call) error) func(*cmdline.Call) error {
	return func(c *cmdline.Call) error {
		if err := CheckContext(c.Command.Name, c.Env); err != nil {
			return err
		}
		if id := toolapi.ContextID(c.Env.Get("JUJU_CONTEXT_ID")); id.Ours() {
			return run(call{c, toolapi.Client{ID: id}})
		}
		m, err := c.Machine()
		if err != nil {
			return err
		}
		if c.Env.InJujuHook() {
			return cmdline.PassStatus(m.PassToJuju(c.Context, jujuCall(c, c.Typed)))
		}
		return run(call{c, m.Session(c.Context, c.Env.Get("JUJU_UNIT_NAME"))})
	}
}

func jujuCall(c *cmdline.Call, args []string) juju.Call {
	return juju.Call{Names: []string{c.Command.Name}, Args: args, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr}
}

// view is the caller's unit, as its hook sees it.
type view struct {
	state *unitstate.State
	name  string
	unit  *unitstate.Unit
	app   *unitstate.Application
}

// reading is forUnit for a tool that only looks.
func reading(run func(*cmdline.Call, view) error) func(*cmdline.Call) error {
	return forUnit(func(c call) error {
		state, err := c.session.State()
		if err != nil {
			return err
		}
		v := view{state: state, name: c.session.Unit()}
		if v.unit, v.app, err = state.Unit(v.name); err != nil {
			return err
		}
		return run(c.Call, v)
	})
}

// changing is forUnit for a tool that asks for one change.
func changing(parse func(*cmdline.Call) (toolapi.Change, error)) func(*cmdline.Call) error {
	return forUnit(func(c call) error {
		change, err := parse(c.Call)
		if err == nil {
			_, err = c.session.Apply(change)
		}
		return err
	})
}

// outputFlags are Juju's flags for a tool that prints, after its own.
func outputFlags(own ...cmdline.Flag) []cmdline.Flag {
	return append(own, cmdline.FormatFlagOf(cmdline.Smart, cmdline.JSON, cmdline.YAML), cmdline.OutputFlag())
}

// printText prints a value whose smart form is one line, or nothing if that is empty.
func printText[T any](c *cmdline.Call, value T, text string) error {
	return cmdline.Print(c, value, func(p *cmdline.Page) {
		if text != "" {
			p.Linef("%s", text)
		}
	})
}

// printList prints a list whose smart form is an item on each line.
func printList(c *cmdline.Call, items []string) error {
	return printText(c, append([]string{}, items...), strings.Join(items, "\n"))
}
