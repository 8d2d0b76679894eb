package operator

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"portcullis/hooks"
	"portcullis/hooks/charm"
	"portcullis/hooks/juju"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

// JujuExec returns the program that answers as juju-exec or juju-run.
func JujuExec(name string) *cmdline.Command {
	flags := []cmdline.Flag{
		{Name: "u", Value: "UNIT", Usage: "The unit; all the arguments are then the command"},
		{Name: "no-context", Usage: "Run for no unit, while no hook runs"},
		timeoutFlag(),
		{Name: "remote-app", Value: "APP", Hidden: true}, // the relation says which it is
		{Name: "operator", Hidden: true},
	}
	return &cmdline.Command{
		Name: name, Args: "[-u] [<unit-name>] <commands>", MaxArgs: cmdline.Many, Terse: true,
		Summary: "Run a shell command in a unit's context",
		Details: `It is "portcullis run" with the arguments of Juju's program. The unit may be left
out when the machine has only one. Beside a real Juju, a call for one of its
units goes to its own program.`,
		Examples: []string{name + ` dashboard/0 "open-port 8080"`, name + " -u dashboard/0 JUJU_DISPATCH_PATH=hooks/update-status ./dispatch"},
		Flags:    append(flags, inRelationFlags()...),
		Run:      jujuExec,
	}
}

// unitArgument returns the unit that "app/0" or "unit-app-0" names, or "".
func unitArgument(word string) string {
	if tag, ok := strings.CutPrefix(word, "unit-"); ok && !strings.Contains(tag, "/") {
		if i := strings.LastIndex(tag, "-"); i > 0 {
			word = tag[:i] + "/" + tag[i+1:]
		}
	}
	if _, _, ok := unitstate.SplitUnit(word); !ok {
		return ""
	}
	return word
}

func jujuExec(c *cmdline.Call) error {
	if id := c.Env.Get("JUJU_CONTEXT_ID"); id != "" {
		return cmdline.PassStatus(cmdline.ExitUsage, &hooks.NestedError{Command: c.Name, Context: id})
	}
	unit, words, alone := c.String("u"), c.Args, c.Bool("no-context")
	switch {
	case alone && unit != "":
		return cmdline.Usagef("-no-context cannot be passed with an explicit unit-name (-u %q)", unit)
	case unit != "" && unitArgument(unit) == "":
		return cmdline.Usagef("%q is not a valid unit name", unit)
	case unit != "":
		unit = unitArgument(unit)
	case !alone && !c.IsSet("u") && len(words) > 0 && unitArgument(words[0]) != "":
		unit, words = unitArgument(words[0]), words[1:]
	}
	return host.Use(host.OptionsOf(c), func(h *host.Host) error { return execOn(c, h, unit, words) })
}

// execOn runs the words for a unit. An empty one is the only unit, or none with --no-context.
func execOn(c *cmdline.Call, h *host.Host, unit string, words []string) (err error) {
	alone := c.Bool("no-context")
	if h.Adopter.JujuRuns(unit) {
		names := slices.Insert(juju.Runners(), 0, c.Name)
		return cmdline.PassStatus(h.Adopter.Juju.Pass(c.Context, juju.Call{Names: names, Args: c.Typed, Stdout: c.Process.Stdout, Stderr: c.Process.Stderr}))
	}
	if unit == "" && !alone {
		if unit, err = onlyUnit(h); err != nil {
			return err
		}
	}
	if len(words) == 0 {
		return cmdline.Usagef("missing commands")
	}
	command := hooks.Command{Name: c.Name, Script: shellText(words), In: inRelation(c), Stdout: c.Stdout, Stderr: c.Stderr}
	if alone {
		return passOutcome(h.Runner.RunAlone(c.Context, command))
	}
	return passOutcome(h.Runner.Run(c.Context, unit, command))
}

func onlyUnit(h *host.Host) (string, error) {
	state, err := h.Store.Load()
	if err != nil {
		return "", err
	}
	switch units := state.UnitNames(); len(units) {
	case 0:
		return "", cmdline.Usagef("missing unit-name\nthere are no units in %s; deploy a charm first, or set PORTCULLIS_ROOT", h.Store.Dir())
	case 1:
		return units[0], nil
	}
	return "", cmdline.Usagef("missing unit-name")
}

// Jujud returns the program that answers as jujud. charmhelpers asks it for
// Juju's version, and nothing else.
func Jujud() *cmdline.Command {
	return &cmdline.Command{
		Name: "jujud", Summary: "Tell charmhelpers which Juju's hook tools these are",
		Subcommands: []*cmdline.Command{{
			Name: "version", Summary: "Print the version", Examples: []string{"jujud version"},
			Run: func(c *cmdline.Call) error {
				if daemon := juju.Daemon(); daemon != "" { // Juju came after our link was made
					return syscall.Exec(daemon, []string{daemon, "version"}, c.Env)
				}
				return c.Output(fmt.Appendf(nil, "%s-genericlinux-%s\n", charm.JujuVersion, runtime.GOARCH))
			},
		}},
	}
}
