// Command portcullis is every Portcullis tool in one program. It picks the tool
// by the name that it was called under.
package main

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"

	"portcullis/tools/cmdline"
	"portcullis/tools/operator"
)

// Set by the linker; "go install" leaves them empty.
var version, commit string

func main() {
	process := cmdline.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Env: os.Environ()}
	os.Exit(cmdline.Main(context.Background(), operator.Root(build()), os.Args[1:], process))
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
