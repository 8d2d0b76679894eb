// Package juju calls the programs of a real Juju on this machine.
package juju

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"portcullis/hooks/toolapi"
	"portcullis/unitstate/build"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/environ"
	"portcullis/unitstate/ports"
)

const (
	// listTimeout bounds the wait for Juju's machine lock, which a long hook may hold.
	listTimeout = 30 * time.Second
	// passedOn marks a call that we handed on, in case it comes back to us
	// through a copy or a wrapper that could not be told from Juju's tool.
	passedOn = "PORTCULLIS_PASSED_ON=1"
)

// ErrUnitGone is Juju's answer for a unit that it has removed from the machine.
var ErrUnitGone = errors.New("Juju no longer has the unit")

// Runners returns the names of Juju's program for running a command in a unit, newest first.
func Runners() []string { return []string{"juju-exec", "juju-run"} }

// Juju finds and calls Juju's programs.
type Juju struct {
	Root disk.Root
	// Env is the caller's environment.
	Env environ.Vars
}

// IsSelf reports whether path leads to this program, or to another install of it.
func IsSelf(path string) bool {
	if target, err := filepath.EvalSymlinks(path); err == nil && slices.Contains([]string{"portcullis", "portcullis" + build.ToolSuffix, "snap"}, filepath.Base(target)) {
		return true
	}
	info, err := os.Stat(path)
	self, selfErr := os.Stat("/proc/self/exe")
	return err == nil && selfErr == nil && os.SameFile(info, self)
}

// Find returns the path of Juju's program with the first of these names that it
// has, or "". Ours are passed over, wherever they are on the PATH.
func (j Juju) Find(names ...string) string {
	if slices.Contains(j.Env, passedOn) {
		return ""
	}
	dirs := filepath.SplitList(j.Env.Get("PATH"))
	if system, err := j.Root.Resolve("/usr/bin"); err == nil {
		dirs = append(dirs, system) // a timer's PATH may be short
	}
	for _, name := range names {
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if _, err := exec.LookPath(path); err == nil && filepath.IsAbs(dir) && !IsSelf(path) {
				return path
			}
		}
	}
	return ""
}

// Installed reports whether a real Juju agent is on the machine.
func (j Juju) Installed() bool {
	_, err := j.Root.Stat("/var/lib/juju/agents")
	return err == nil || j.Find(Runners()...) != ""
}

// OurDaemon is the link under which this program answers as jujud.
const OurDaemon = "/var/lib/juju/tools/machine-portcullis/jujud"

// Daemon returns the path of a real Juju's jujud on the real machine, or "".
func Daemon() string {
	paths, _ := filepath.Glob("/var/lib/juju/tools/machine-*/jujud") // the pattern is sound
	for _, path := range paths {
		if path != OurDaemon && !IsSelf(path) {
			return path
		}
	}
	return ""
}

// Call is a call to pass on.
type Call struct {
	// Names are those that the program may have, the usual one first.
	Names          []string
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Pass runs Juju's program and returns its exit status.
func (j Juju) Pass(ctx context.Context, call Call) (int, error) {
	path := j.Find(call.Names...)
	if path == "" {
		return 0, fmt.Errorf("cannot find Juju's own %s on the PATH", call.Names[0])
	}
	cmd := exec.CommandContext(ctx, path, call.Args...)
	cmd.Env = append(slices.Clone(j.Env), passedOn)
	if !toolapi.InJujuHook(j.Env) {
		// Juju would take a hook of ours for one of its own, and refuse to run anything.
		cmd.Env = environ.Vars(cmd.Env).Without("JUJU_CONTEXT_ID=")
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = call.Stdin, call.Stdout, call.Stderr, time.Second
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 0, fmt.Errorf("%s failed: %w", path, err)
	}
	return 0, nil
}

// OwnPorts lists the ports of the unit whose hook the caller is in.
func (j Juju) OwnPorts(ctx context.Context) (ports.Opened, error) {
	return j.list(ctx, Call{Names: []string{"opened-ports"}, Args: []string{"--endpoints"}})
}

// PortsOf lists a unit's ports from outside any hook.
func (j Juju) PortsOf(ctx context.Context, unit string) (ports.Opened, error) {
	return j.list(ctx, Call{Names: Runners(), Args: []string{unit, "opened-ports --endpoints"}})
}

func (j Juju) list(ctx context.Context, call Call) (ports.Opened, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	call.Stdout, call.Stderr = &stdout, &stderr
	status, err := j.Pass(ctx, call)
	said := strings.TrimPrefix(strings.TrimSpace(stderr.String()), "ERROR ")
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("no answer from Juju in %s, as when a hook is running", listTimeout)
	case err != nil:
		return nil, err
	case status != 0 && strings.Contains(said, "not found on this machine"):
		return nil, ErrUnitGone
	case status != 0:
		return nil, fmt.Errorf("%s exited with %d: %s", call.Names[0], status, said)
	}
	return ParseListing(stdout.String())
}

// ParseListing reads the output of "opened-ports --endpoints".
func ParseListing(text string) (ports.Opened, error) {
	var opened ports.Opened
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		word, list, _ := strings.Cut(line, " (")
		list, closed := strings.CutSuffix(list, ")")
		endpoints := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
		r, err := ports.Parse(word)
		other, overlaps := opened.Overlapping(r)
		if err != nil || !closed || len(endpoints) == 0 || overlaps && other != r {
			return nil, fmt.Errorf(`cannot read %q in Juju's list of ports; Juju 2.9 or later is needed`, line)
		}
		if slices.Contains(endpoints, ports.All) {
			endpoints = nil
		}
		opened.Open(r, endpoints)
	}
	return opened, nil
}
