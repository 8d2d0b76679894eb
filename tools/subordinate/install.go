package subordinate

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/boot"
	"portcullis/unitstate/disk"
)

const (
	// program is a copy that outlasts any one unit's charm folder, for systemd to run.
	program     = "/usr/local/lib/portcullis/portcullis"
	programLink = "/usr/local/bin/portcullis"

	service     = "portcullis-charm.service"
	serviceFile = "/etc/systemd/system/" + service
	serviceLink = "/etc/systemd/system/multi-user.target.wants/" + service
	serviceText = `# Written by the portcullis charm, and removed with its last unit.
[Unit]
Description=Keep the Portcullis firewall in line with the Juju model
After=network.target
StartLimitIntervalSec=0

[Service]
ExecStart=` + program + ` charm watch
Restart=always
RestartSec=5s

[Install]
WantedBy=multi-user.target
`
)

// join makes the unit a member, installs the program and its service, and hands
// the hook over to that program: the firewall's own services run whichever enabled it.
func (h *hook) join() error {
	m, root := h.machine, h.host.Enforcer.Root
	if len(m.Units) == 0 {
		m.MadeState = !h.host.Store.Exists()
	}
	m.dropMembers("")
	if !slices.ContainsFunc(m.Units, func(u member) bool { return u.Unit == h.unit }) {
		m.Units = append(m.Units, member{Unit: h.unit, CharmDir: h.call.Env.Get("JUJU_CHARM_DIR")})
	}
	if err := m.save(); err != nil {
		return err
	}
	self, err := os.Executable()
	installed, resolveErr := root.Resolve(program)
	if err := cmp.Or(err, resolveErr); err != nil || self == installed {
		return err
	}
	// Units of two revisions may share the machine, and only a new charm replaces the program.
	if _, missing := os.Stat(installed); missing != nil || h.name == "install" || h.name == "upgrade-charm" {
		if err := h.install(self); err != nil {
			return err
		}
	}
	return syscall.Exec(installed, []string{"portcullis", "charm", "dispatch"}, h.call.Env)
}

func (h *hook) install(self string) error {
	content, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	files := &backend.Files{Root: h.host.Enforcer.Root}
	files.Ensure(program, content, 0o755)
	exists := func(path string) bool { _, err := files.Root.Stat(path); return err == nil }
	if !slices.ContainsFunc([]string{programLink, "/usr/bin/portcullis", "/snap/bin/portcullis"}, exists) { // an operator's own install is not hidden
		files.Link(programLink, program)
	}
	files.Ensure(serviceFile, []byte(serviceText), 0o644)
	files.Link(serviceLink, serviceFile)
	boot.Systemctl(h.call.Context, files, "daemon-reload")
	boot.Systemctl(h.call.Context, files, "restart", service) // even with no change, which a killed hook may have made
	return files.Err
}

// dropMembers forgets a unit, and any that Juju removed by force, with no hook.
func (m *machine) dropMembers(unit string) {
	m.Units = slices.DeleteFunc(m.Units, func(u member) bool {
		_, err := os.Stat(u.CharmDir)
		return u.Unit == unit || os.IsNotExist(err)
	})
	for app, leader := range m.Leaders {
		if !slices.ContainsFunc(m.Units, func(u member) bool { return u.Unit == leader.Unit }) {
			delete(m.Leaders, app)
		}
	}
}

// leave takes the unit out. The last one to go removes all that the charm made. It can be repeated.
func (h *hook) leave() error {
	m, ctx := h.machine, h.call.Context
	if len(m.Units) == 0 {
		return disk.RemoveAll(m.dir)
	}
	if m.dropMembers(h.unit); len(m.Units) > 0 {
		return m.save()
	}
	files := &backend.Files{Root: h.host.Enforcer.Root}
	if _, err := files.Root.Stat(serviceFile); err == nil {
		boot.Systemctl(ctx, files, "stop", service)
	}
	if err := cmp.Or(files.Err, h.release()); err != nil {
		return err
	}
	if link, err := files.Root.Locate(programLink); err == nil {
		if target, _ := os.Readlink(link); target == program {
			files.Remove(programLink)
		}
	}
	for _, file := range []string{serviceLink, serviceFile, program} {
		files.Remove(file)
	}
	files.Prune(path.Dir(program))
	boot.Systemctl(ctx, files, "daemon-reload")
	state, err := h.host.Store.Load()
	if err := cmp.Or(files.Err, err); err != nil {
		return err
	}
	if m.MadeState && len(state.Applications)+len(state.Overrides) == 0 && !state.Firewall.Enabled() {
		if err := removeState(h.host.Store.Dir()); err != nil {
			return err
		}
	}
	return disk.RemoveAll(m.dir)
}

// removeState moves a state folder aside before it deletes it: one that is half
// gone reads as damaged, and would stop every later try.
func removeState(dir string) error {
	aside := dir + ".removed"
	if err := disk.RemoveAll(aside); err != nil {
		return err
	}
	if err := disk.Rename(dir, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.RemoveAll(aside)
}
