// Package toollinks makes the links under which this program answers as each hook tool.
package toollinks

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"portcullis/hooks/juju"
	"portcullis/unitstate/build"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

const (
	programName = "portcullis"
	leanName    = programName + build.ToolSuffix
	toolsFolder = "tools"
	leanFolder  = "lean"
	execLink    = "/usr/bin/juju-exec"

	// requiredNames are those that Install has always linked. A tool that is added later
	// gives way to another program, so that a folder that once took the links still does.
	requiredNames = `open-port close-port opened-ports render-set config-get resource-get status-get status-set
		application-version-set juju-log is-leader leader-get leader-set state-get state-set state-delete
		unit-get network-get relation-ids juju-exec juju-run`
)

// Links makes the links of one machine.
type Links struct {
	// Names are those of the tools.
	Names []string
	// Lean returns the program that serves the tools inside hooks, or "" for this one.
	Lean    func() string
	Store   *store.Store
	Juju    juju.Juju
	Console diag.Console
}

// Leftovers lists what killed calls of ForHooks left behind.
func (l Links) Leftovers() []string {
	dir := filepath.Join(l.Store.Dir(), toolsFolder)
	return append(disk.Leftovers(filepath.Join(dir, programName)), disk.Leftovers(filepath.Join(dir, leanFolder, leanName))...)
}

// ForHooks returns the folders that come first on a hook's PATH, as a list for it.
// Their links lead straight to the programs, so a snap's hooks do not pay for
// "snap run". The caller holds the hook lock.
func (l Links) ForHooks() (string, error) {
	program, err := disk.Program()
	if err != nil {
		return "", err
	}
	dir, err := l.Store.Mkdir(toolsFolder)
	if err != nil {
		return "", err
	}
	if strings.ContainsRune(dir, os.PathListSeparator) {
		return "", fmt.Errorf("%s cannot go on a PATH, as it has a colon; use a root with none", dir)
	}
	if err := l.linkJujud(program); err != nil {
		l.Console.Warn("charms that ask charmhelpers for Juju's version will fail: %v", err)
	}
	if err := l.linkExec(); err != nil {
		l.Console.Warn("the jobs that charms run with juju-exec will fail: %v", err)
	}
	if err := l.fill(dir, programName, program); err != nil || l.Lean() == "" {
		return dir, err
	}
	// The lean program's links have a folder of their own, so that the others
	// still work if it goes, as when the package is reverted to one without it.
	leanDir, err := l.Store.Mkdir(filepath.Join(toolsFolder, leanFolder))
	if err != nil {
		return "", err
	}
	return leanDir + string(os.PathListSeparator) + dir, l.fill(leanDir, leanName, l.Lean())
}

// fill links each tool's name in dir to via, and via to the program.
func (l Links) fill(dir, via, program string) error {
	for _, name := range l.Names {
		// These never change, and one lost in a power cut is made again here.
		if err := os.Symlink(via, filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("cannot link the hook tools: %w%s", err, disk.Fix(err))
		}
	}
	return disk.EnsureSymlink(program, filepath.Join(dir, via))
}

// ownsMachine reports whether hooks run as root on the real machine.
func (l Links) ownsMachine() bool {
	return !l.Juju.Root.Scratch() && os.Geteuid() == 0 && !l.Store.DryRun()
}

// linkJujud answers charmhelpers, which ignores JUJU_VERSION and runs whichever
// jujud it finds among Juju's tools. A real one is left to answer for itself.
func (l Links) linkJujud(program string) error {
	if !l.ownsMachine() {
		return nil
	}
	if juju.Daemon() != "" {
		return l.UnlinkJujud()
	}
	if err := disk.MkdirAll(filepath.Dir(juju.OurDaemon), 0o755); err != nil {
		return err
	}
	return disk.EnsureSymlink(program, juju.OurDaemon)
}

// linkExec answers the cron jobs and daemons of charms, which call juju-exec by its
// full path. It replaces nothing, and does without the link where /usr is read-only.
func (l Links) linkExec() error {
	if !l.ownsMachine() || juju.Daemon() != "" || l.Juju.Installed() {
		return nil
	}
	if err := os.Symlink(juju.OurDaemon, execLink); !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}

// UnlinkJujud removes the links as jujud and juju-exec, and the folders that they leave empty.
func (l Links) UnlinkJujud() error {
	if _, err := os.Lstat(juju.OurDaemon); err != nil || !l.ownsMachine() {
		return nil //nolint:nilerr // there is none
	}
	if target, _ := os.Readlink(execLink); target == juju.OurDaemon { // empty if it is missing, or no link
		if err := os.Remove(execLink); err != nil {
			return err
		}
	}
	dir := filepath.Dir(juju.OurDaemon)
	tools := filepath.Dir(dir)
	return errors.Join(disk.RemoveAll(dir), disk.Prune(tools), disk.Prune(filepath.Dir(tools)))
}

// Install links each tool's name in dir to this program, and returns the
// links that it made. It replaces nothing but links of its own, and leaves out
// juju-exec and juju-run where they would hide a real Juju's.
func (l Links) Install(dir string) ([]string, error) {
	program, err := disk.Program()
	if err != nil {
		return nil, err
	}
	var problems diag.Problems
	var links []string
	for _, name := range l.Names {
		link := filepath.Join(dir, name)
		target, _ := os.Readlink(link) // empty if it is missing, or no link
		switch _, err := os.Lstat(link); {
		case slices.Contains(juju.Runners(), name) && l.Juju.Installed():
			l.Console.Note("left out %s: Juju is on this machine, and has its own", name)
		case target == program:
		case err != nil || filepath.Base(target) == programName || juju.IsSelf(link):
			links = append(links, link)
		case slices.Contains(strings.Fields(requiredNames), name):
			problems.Add(diag.Problem{File: link, Cause: "another program has this name", Fix: "choose another folder"})
		default:
			l.Console.Warn("%q belongs to another program, and stays; ours is \"portcullis %s\"", link, name)
		}
	}
	if len(problems) > 0 || l.Store.DryRun() {
		return links, problems.Err()
	}
	if err := disk.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, link := range links {
		if err := disk.EnsureSymlink(program, link); err != nil {
			return nil, err
		}
	}
	return links, nil
}
