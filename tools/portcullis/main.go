// Command portcullis is every Portcullis tool in one program. It picks the tool
// by the name that it was called under.
package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"

	"portcullis/hooks/juju"
	"portcullis/tools/cmdline"
	"portcullis/tools/hooktool"
	"portcullis/tools/host"
	"portcullis/tools/operator"
	"portcullis/tools/plugin"
	"portcullis/unitstate/build"
)

func main() {
	delayFirstCollection()
	os.Exit(run(filepath.Base(os.Args[0]), os.Args[1:], cmdline.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Env: os.Environ()}))
}

// delayFirstCollection lets the heap reach 8 MiB before any garbage is collected. Most
// runs end sooner, and a collection would be a tenth of their time.
func delayFirstCollection() {
	usual := debug.SetGCPercent(200)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

func run(name string, args []string, process cmdline.Process) int {
	process.Tools = append(hooktool.Names(), juju.Runners()...)
	top := hooktool.Find(name, host.Tools{})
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
	case name == plugin.Name:
		top, args = plugin.Command(args)
	default:
		top = operator.Root(operator.Build{Version: build.Version(), Commit: build.Commit()})
	}
	return cmdline.Main(context.Background(), top, args, process)
}
