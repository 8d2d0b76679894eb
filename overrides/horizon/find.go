// Package horizon finds an installed OpenStack dashboard, reads its policy
// files, and answers policy questions the way it does.
package horizon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

// ErrNotInstalled is what Find wraps when the machine has no Horizon.
var ErrNotInstalled = errors.New("horizon is not installed")

const (
	pythonDir = "/usr/lib/python3/dist-packages"
	// heatConfDir holds the orchestration plug-in's policy files. Debian's
	// package does not link them into Horizon's own folder.
	heatConfDir = pythonDir + "/heat_dashboard/conf"

	// maxTreeDepth stops a link that leads back up the policy folder.
	maxTreeDepth = 8
)

// Installation is where Horizon lies. Paths are as the machine names them,
// with links followed.
type Installation struct {
	ConfDir      string // the packaged policy files
	SettingsDir  string // local_settings.d, which need not exist yet
	SettingsFile string // local_settings.py

	root disk.Root
}

// Find looks for Horizon at the paths of Debian's and Ubuntu's packages. It
// reads no file.
func Find(root disk.Root) (Installation, error) {
	packages := []string{pythonDir + "/openstack_dashboard", "/usr/share/openstack-dashboard/openstack_dashboard"}
	for _, pkg := range packages {
		info, err := root.Stat(pkg + "/conf")
		if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
			continue
		}
		if err != nil {
			return Installation{}, fmt.Errorf("cannot look for Horizon: %w%s", err, disk.Fix(err))
		}
		return locate(root, pkg)
	}
	return Installation{}, fmt.Errorf("%w: neither %q nor %q has a conf folder; install the openstack-dashboard package",
		ErrNotInstalled, path.Join(root.Dir(), packages[0]), path.Join(root.Dir(), packages[1]))
}

func locate(root disk.Root, pkg string) (Installation, error) {
	found := Installation{
		ConfDir:      pkg + "/conf",
		SettingsDir:  pkg + "/local/local_settings.d",
		SettingsFile: pkg + "/local/local_settings.py",
		root:         root,
	}
	if _, err := root.Stat(found.SettingsFile); err != nil {
		found.SettingsFile = "/etc/openstack-dashboard/local_settings.py"
	}
	for _, p := range []*string{&found.ConfDir, &found.SettingsDir, &found.SettingsFile} {
		resolved, err := root.Resolve(*p)
		if err != nil {
			return Installation{}, fmt.Errorf("cannot look for Horizon: %w%s", err, disk.Fix(err))
		}
		*p = root.Logical(resolved)
	}
	return found, nil
}

// Policies reads the packaged policy files, without parsing them.
func (i Installation) Policies() (Policies, error) {
	files, plugIn := map[string][]byte{}, map[string][]byte{}
	if err := i.walk(readInto(files), readInto(plugIn)); err != nil {
		return Policies{}, err
	}
	return newPolicies(files, plugIn), nil
}

// Stamp changes whenever Policies would. It reads no file, since any change to one moves its ctime.
func (i Installation) Stamp() (string, error) {
	var stamp strings.Builder
	add := func(name, file string) error {
		var st unix.Stat_t
		if err := unix.Stat(file, &st); err != nil {
			return diag.Unreadable(file, err)
		}
		fmt.Fprintf(&stamp, "%q %d %d %d\n", name, st.Size, st.Ino, st.Ctim.Nano())
		return nil
	}
	err := i.walk(add, add)
	return stamp.String(), err
}

// walk visits Horizon's own policy files, then those of the orchestration plug-in.
func (i Installation) walk(own, plugIn visitor) error {
	if err := walkTree(i.root, i.ConfDir, "", own); err != nil {
		return err
	}
	if _, err := i.root.Stat(heatConfDir); err == nil {
		return walkTree(i.root, heatConfDir, "", plugIn)
	}
	return nil
}

// ReadFolder reads a copy of Horizon's policy folder, or of just the
// default_policies folder in it, at a path as the user typed it.
func ReadFolder(dir string) (Policies, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.ReadDir(abs)
	}
	if err != nil {
		return Policies{}, diag.Unreadable(dir, err)
	}
	files := map[string][]byte{}
	if err := walkTree(disk.Root{}, abs, "", readInto(files)); err != nil {
		return Policies{}, err
	}
	if p := newPolicies(files, nil); len(p.Services) > 0 {
		return p, nil
	}
	moved := map[string][]byte{}
	for name, data := range files {
		moved[path.Join(defaultsDir, name)] = data
	}
	if p := newPolicies(moved, nil); len(p.Services) > 0 {
		return p, nil
	}
	return Policies{}, diag.Problem{File: dir, Cause: "it holds none of Horizon's policy files",
		Fix: "name a copy of openstack_dashboard/conf, which has files such as nova_policy.yaml"}
}

// A visitor is given a file's name in its tree, and its real path.
type visitor func(name, file string) error

func readInto(files map[string][]byte) visitor {
	return func(name, file string) (err error) {
		if files[name], err = os.ReadFile(file); err != nil {
			return diag.Unreadable(file, err)
		}
		return nil
	}
}

// walkTree visits the files below top/sub, following links.
func walkTree(root disk.Root, top, sub string, visit visitor) error {
	dir, err := root.Resolve(path.Join(top, sub))
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return diag.Unreadable(dir, err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__" {
			continue
		}
		name := path.Join(sub, entry.Name())
		file, kind := filepath.Join(dir, entry.Name()), entry.Type()
		if kind&fs.ModeSymlink != 0 {
			if file, err = root.Resolve(path.Join(top, name)); err != nil {
				return err
			}
			info, err := os.Stat(file)
			if err != nil {
				continue // a dangling link holds no rules
			}
			kind = info.Mode()
		}
		switch {
		case kind.IsRegular():
			if err := visit(name, file); err != nil {
				return err
			}
		case !kind.IsDir():
		case strings.Count(name, "/") >= maxTreeDepth:
			return diag.Problem{File: file, Cause: "the policy folders nest too deeply", Fix: "remove any link that leads back up"}
		default:
			if err := walkTree(root, top, name, visit); err != nil {
				return err
			}
		}
	}
	return nil
}
