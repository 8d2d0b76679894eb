package host

import (
	"portcullis/hooks/juju"
	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
)

// Tools serves the hook tools when they are called outside a hook of ours. It is a hooktool.Outside.
type Tools struct{}

// WithSession calls use with a session for the unit that JUJU_UNIT_NAME names.
func (Tools) WithSession(c *cmdline.Call, use func(toolapi.Session) error) error {
	return Use(OptionsOf(c), func(h *Host) error { return use(h.Runner.Session(c.Context, c.Env.Get("JUJU_UNIT_NAME"))) })
}

// PassToJuju hands the call to the real Juju's tool of the same name.
func (Tools) PassToJuju(c *cmdline.Call) error {
	return Use(OptionsOf(c), func(h *Host) error { return cmdline.PassStatus(h.Adopter.Juju.Pass(c.Context, jujuCall(c, c.Typed))) })
}

// MirrorPortCall hands a port tool's call to Juju with args, and makes the same change here.
func (Tools) MirrorPortCall(c *cmdline.Call, args []string, change toolapi.Change) error {
	return Use(OptionsOf(c), func(h *Host) error {
		return cmdline.PassStatus(h.Adopter.MirrorPortCall(c.Context, jujuCall(c, args), change))
	})
}

func jujuCall(c *cmdline.Call, args []string) juju.Call {
	return juju.Call{Names: []string{c.Command.Name}, Args: args, Stdin: c.Stdin, Stdout: c.Process.Stdout, Stderr: c.Process.Stderr}
}
