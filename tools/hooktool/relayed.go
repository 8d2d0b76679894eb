package hooktool

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/hooks/toolapi/relay"
	"portcullis/tools/cmdline"
)

// Relayed runs a tool inside its hook's runner. It is a toolapi.Tools, and
// declines what is no hook tool, and any call that names a file.
func Relayed(call relay.Call, session toolapi.Session) (code int, served bool) {
	tool := find(filepath.Base(call.Args[0]), caller{session: session})
	if tool == nil {
		return 0, false
	}
	run, declined := tool.Run, false
	tool.Run = func(c *cmdline.Call) error {
		if declined = namesFile(c); declined {
			return nil
		}
		return run(c)
	}
	process := cmdline.Process{Stdin: call.Stdin, Stdout: call.Stdout, Stderr: call.Stderr, Env: call.Env}
	code = cmdline.Main(context.Background(), tool, call.Args[1:], process)
	return code, !declined
}

// namesFile reports whether the call has a FILE flag, or an argument in Juju's
// form KEY#file=PATH. Only the caller's own process can open those, since it has
// its own working folder, umask and /dev/fd. Standard input, "--file -", is relayed.
func namesFile(c *cmdline.Call) bool {
	return slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, fileSuffix+"=") }) ||
		slices.ContainsFunc(c.Command.Flags, func(f cmdline.Flag) bool {
			return f.Value == "FILE" && c.IsSet(f.Name) && (f.Name != "file" || c.String("file") != "-")
		})
}
