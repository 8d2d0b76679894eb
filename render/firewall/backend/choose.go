package backend

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"strings"

	"portcullis/unitstate/disk"
)

// NotRunningError means that the host does not run the firewall with this
// name or, if the name is empty, any.
type NotRunningError struct {
	Name     string
	Presence Presence
	// Instead names another front end that does run, if one was found.
	Instead string
}

// Cause says what is wrong, without the advice.
func (e *NotRunningError) Cause() string {
	switch {
	case e.Name == "":
		return "this host runs none of firewalld, ufw and nftables, so nothing was changed"
	case e.Presence == Absent && e.Instead == "":
		return e.Name + " is not installed, so nothing was changed"
	}
	return e.Name + " is installed but not running, so nothing was changed"
}

func (e *NotRunningError) Error() string {
	const hint = "filter without it: portcullis firewall enable --backend nftables"
	switch {
	case e.Name == "":
		return e.Cause() + "; to filter all the same, run: portcullis firewall enable --backend nftables"
	case e.Instead != "":
		return fmt.Sprintf("%s; %s is running, so use --backend %[2]s, or --backend nftables to filter without either", e.Cause(), e.Instead)
	case e.Presence == Absent:
		return e.Cause() + "; " + hint
	}
	return e.Cause() + "; start it with SSH allowed, or " + hint
}

// Choose returns the backend for the host. The operating system's own front
// end decides if it is installed; one that was left stopped is respected, and
// nothing is chosen. Otherwise the first running one of backends is, so front
// ends must come before the nftables that they rest on.
func Choose(ctx context.Context, root disk.Root, backends []Backend) (Backend, error) {
	native := nativeFrontEnd(root)
	for _, b := range backends {
		if b.Name() != native {
			continue
		}
		switch presence, err := b.Detect(ctx); {
		case err != nil:
			return nil, err
		case presence == Running:
			return b, nil
		case presence == Stopped:
			return nil, &NotRunningError{Name: native, Presence: presence, Instead: otherFrontEnd(ctx, backends, native)}
		}
	}
	for _, b := range backends {
		if b.Name() == native {
			continue
		}
		if presence, err := b.Detect(ctx); err != nil {
			return nil, err
		} else if presence == Running {
			return b, nil
		}
	}
	return nil, &NotRunningError{}
}

// otherFrontEnd names a running front end other than native, or returns "".
func otherFrontEnd(ctx context.Context, backends []Backend, native string) string {
	for _, b := range backends {
		if name := b.Name(); name != native && name != NFTables {
			if presence, _ := b.Detect(ctx); presence == Running { // it is only for a hint
				return name
			}
		}
	}
	return ""
}

// nativeFrontEnd returns the front end that the operating system ships, or "".
func nativeFrontEnd(root disk.Root) string {
	release, err := root.ReadFile("/etc/os-release")
	if err != nil {
		release, _ = root.ReadFile("/usr/lib/os-release") // an unknown system has no front end
	}
	values := map[string]string{}
	for line := range strings.Lines(string(release)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[key] = strings.ToLower(strings.Trim(value, `"'`))
	}
	if values["VARIANT_ID"] == "coreos" {
		return ""
	}
	for id := range strings.FieldsSeq(values["ID"] + " " + values["ID_LIKE"]) {
		switch id {
		case "rhcos", "flatcar":
			return ""
		case "debian", "ubuntu":
			return UFW
		case "rhel", "centos", "fedora", "suse", "opensuse", "sles":
			return Firewalld
		}
	}
	return ""
}

// FindProgram returns the real path of a program that is installed under root
// or is on the PATH, or "". Hooks and timers may have no sbin folder on theirs.
func FindProgram(root disk.Root, name string) string {
	for _, dir := range []string{"/usr/sbin", "/sbin", "/usr/bin", "/bin", "/usr/local/sbin"} {
		if found, err := root.Resolve(path.Join(dir, name)); err == nil {
			if _, err := exec.LookPath(found); err == nil {
				// The name is kept, since iptables is a link to a program that goes by it.
				found, _ = root.Locate(path.Join(dir, name))
				return found
			}
		}
	}
	found, err := exec.LookPath(name)
	if err != nil {
		return ""
	}
	return found
}
