// Package hooktool is the tools that hooks call. Their flags, output and error
// texts are Juju's, so that a charm cannot tell the difference.
//
// Inside a hook a tool mostly runs in the hook's runner (see Relayed). So it takes
// its environment and streams from its Call, never from package os, and opens only
// the files that namesFile knows of.
package hooktool

import (
	"errors"
	"fmt"
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/environ"
)

// Outside serves the calls that do not come from a hook of ours. It is passed
// in so that the tools themselves stay thin clients of package toolapi.
type Outside interface {
	// WithSession calls use with a session for the unit that JUJU_UNIT_NAME names.
	WithSession(c *cmdline.Call, use func(toolapi.Session) error) error
	// PassToJuju hands a call in a real Juju's hook to Juju's tool of the same name.
	PassToJuju(c *cmdline.Call) error
	// MirrorPortCall is PassToJuju with these arguments, and also makes the change here.
	MirrorPortCall(c *cmdline.Call, args []string, change toolapi.Change) error
}

// A definition makes a tool's command. The name stands beside it so that a call makes only its own.
type definition struct {
	name   string
	define func(caller) *cmdline.Command
}

func definitions() []definition {
	return []definition{
		{"open-port", openPort},
		{"close-port", closePort},
		{"opened-ports", openedPorts},
		{"render-set", renderSet},
		{"config-get", configGet},
		{"resource-get", resourceGet},
		{"status-get", statusGet},
		{"status-set", statusSet},
		{"application-version-set", applicationVersionSet},
		{"juju-log", jujuLog},
		{"action-get", actionGet},
		{"action-set", actionSet},
		{"action-fail", actionFail},
		{"action-log", actionLog},
		{"secret-add", secretAdd},
		{"secret-get", secretGet},
		{"secret-set", secretSet},
		{"secret-grant", secretGrant},
		{"secret-revoke", secretRevoke},
		{"secret-remove", secretRemove},
		{"secret-ids", secretIDs},
		{"secret-info-get", secretInfoGet},
		{"storage-list", storageList},
		{"storage-get", storageGet},
		{"storage-add", storageAdd},
		{"juju-reboot", jujuReboot},
		{"credential-get", credentialGet},
		{"is-leader", isLeader},
		{"leader-get", leaderGet},
		{"leader-set", leaderSet},
		{"state-get", stateGet},
		{"state-set", stateSet},
		{"state-delete", stateDelete},
		{"unit-get", unitGet},
		{"network-get", networkGet},
		{"relation-ids", relationIDs},
		{"relation-list", relationList},
		{"relation-get", relationGet},
		{"relation-set", relationSet},
		{"relation-model-get", relationModelGet},
		{"goal-state", goalState},
	}
}

func (d definition) command(unit caller) *cmdline.Command {
	tool := d.define(unit)
	tool.Terse = true
	return tool
}

// Names returns the name of every hook tool.
func Names() (names []string) {
	for _, d := range definitions() {
		names = append(names, d.name)
	}
	return names
}

// Commands returns every hook tool.
func Commands(outside Outside) (all []*cmdline.Command) {
	for _, d := range definitions() {
		all = append(all, d.command(caller{outside: outside}))
	}
	return all
}

// Find returns the hook tool with that name, or nil.
func Find(name string, outside Outside) *cmdline.Command { return find(name, caller{outside: outside}) }

func find(name string, unit caller) *cmdline.Command {
	for _, d := range definitions() {
		if d.name == name {
			return d.command(unit)
		}
	}
	return nil
}

// CheckContext returns an error unless the environment says which unit a tool is for.
func CheckContext(tool string, env environ.Vars) error {
	if env.Get("JUJU_CONTEXT_ID") != "" || env.Get("JUJU_UNIT_NAME") != "" {
		return nil
	}
	return diag.Hinted(errors.New("JUJU_CONTEXT_ID not set"), fmt.Sprintf(
		"call %[1]s from a hook, or with: portcullis run --unit UNIT '%[1]s ...', or set JUJU_UNIT_NAME; see: portcullis help %[1]s", tool))
}

// caller finds the session of whoever calls a tool. Each method makes a Command.Run.
type caller struct {
	// One of these is set: session, if the tool runs in its hook's runner.
	outside Outside
	session toolapi.Session
}

// inSession runs with the caller's session. Inside a real Juju's hook, the call
// goes to Juju's tool of the same name instead.
func (unit caller) inSession(run func(*cmdline.Call, toolapi.Session) error) func(*cmdline.Call) error {
	return func(c *cmdline.Call) error {
		if err := CheckContext(c.Command.Name, c.Env); err != nil {
			return err
		}
		switch id := toolapi.ContextID(c.Env.Get("JUJU_CONTEXT_ID")); {
		case unit.session != nil:
			return run(c, unit.session)
		case id.Ours():
			return run(c, toolapi.Client{ID: id})
		case id != "":
			return unit.outside.PassToJuju(c)
		}
		return unit.outside.WithSession(c, func(session toolapi.Session) error { return run(c, session) })
	}
}

// reading is inSession for a tool that only looks.
func (unit caller) reading(part toolapi.Part, run func(*cmdline.Call, toolapi.UnitView) error) func(*cmdline.Call) error {
	return unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
		view, err := session.View(part)
		if err != nil {
			return err
		}
		return run(c, view)
	})
}

// changing is inSession for a tool that asks for one change.
func (unit caller) changing(parse func(*cmdline.Call) (toolapi.Change, error)) func(*cmdline.Call) error {
	return unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
		change, err := parse(c)
		if err == nil {
			_, err = session.Apply(change)
		}
		return err
	})
}

// outputFlags are Juju's flags for a tool that prints, after its own.
func outputFlags(own ...cmdline.Flag) []cmdline.Flag {
	return append(own, cmdline.FormatFlagOf(cmdline.Smart, cmdline.JSON, cmdline.YAML), cmdline.OutputFlag())
}

// deprecatedFormatFlag is the --format that Juju still takes for a tool that prints nothing.
func deprecatedFormatFlag() cmdline.Flag {
	return cmdline.Flag{Name: "format", Value: "FORMAT", Usage: "Deprecated, and ignored"}
}

func warnOfFormat(c *cmdline.Call) {
	if c.String("format") != "" {
		fmt.Fprintf(c.Stderr, "--format flag deprecated for command %q", c.Command.Name) // Juju ends it with no newline
	}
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
