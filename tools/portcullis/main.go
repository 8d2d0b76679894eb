// Command portcullis is every Portcullis tool in one program. It picks the tool
// by the name that it was called under.
package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"portcullis/hooks/juju"
	"portcullis/tools/cmdline"
	"portcullis/tools/hooktool"
	"portcullis/tools/host"
	"portcullis/tools/operator"
)

// Set by the linker; "go install" leaves them empty.
var version, commit string

func main() {
	os.Exit(run(filepath.Base(os.Args[0]), os.Args[1:], cmdline.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Env: os.Environ()}))
}

func run(name string, args []string, process cmdline.Process) int {
	var top *cmdline.Command
	for _, tool := range hooktool.Commands(host.Tools{}) {
		process.Tools = append(process.Tools, tool.Name)
		if tool.Name == name {
			top = tool
		}
	}
	process.Tools = append(process.Tools, juju.Runners()...)
	switch {
	case top != nil:
		// As in Juju, this comes before any look at the arguments.
		if err := hooktool.CheckContext(name, process.Env); err != nil {
			console := cmdline.NewConsole(process)
			defer console.Flush()
			console.Error(err)
			return cmdline.ExitFailure
		}
	case slices.Contains(juju.Runners(), name):
		top = operator.JujuExec(name)
	case name == "jujud":
		top = operator.Jujud()
	default:
		top = operator.Root(build())
	}
	return cmdline.Main(context.Background(), top, args, process)
}

func build() operator.Build {
	b := operator.Build{Version: cmp.Or(version, "devel"), Commit: commit}
	if b.Commit != "" {
		return b
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	return b
}
