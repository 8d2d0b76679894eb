// Package build says which source the running program was built from.
package build

import (
	"cmp"
	"runtime/debug"
)

// ToolSuffix turns the name of the main program into that of the lean one, which
// lies beside it and serves the hook tools inside hooks.
const ToolSuffix = "-tool"

// MaxProgramSize bounds a file that a user names as a build of this program.
const MaxProgramSize = 128 << 20

// StampFlag has the lean program print its Stamp.
const StampFlag = "--build-stamp"

// Set by the linker; "go install" leaves them empty.
var version, commit string

// Version returns the version of the release, or "devel".
func Version() string { return cmp.Or(version, "devel") }

// Commit returns the commit that was built, or "" if it is not known.
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok && commit == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return commit
}

// Stamp returns a text that the two programs share if they were built together.
func Stamp() string { return Version() + " " + Commit() }
