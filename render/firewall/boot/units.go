package boot

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/disk"
)

const (
	unitDir     = "/etc/systemd/system"
	restoreUnit = "portcullis-firewall.service"
	syncUnit    = "portcullis-sync.service"
	syncTimer   = "portcullis-sync.timer"
	dropIn      = unitDir + "/nftables.service.d/portcullis.conf"

	preamble = `# Written by Portcullis, and removed by "portcullis firewall disable".
# Make changes in a drop-in: systemctl edit %s
`
)

// The unit has no ExecStop, so the table lasts through shutdown. It waits for
// nothing but the kernel's modules, and so is in no ordering cycle whether the
// host runs nftables.service before sysinit.target, after it, or after the network.
const restoreText = `[Unit]
Description=Restore the Portcullis firewall
DefaultDependencies=no
After=systemd-modules-load.service
Wants=network-pre.target
Before=nftables.service network-pre.target sysinit.target shutdown.target
Conflicts=shutdown.target
ConditionPathExists=` + Ruleset + `
ConditionFileIsExecutable=%s

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh ` + restoreScript + `
`

// The admin's ruleset usually begins by flushing all others. It may have lost
// its include line, and that line loads only the first part of a split ruleset.
const dropInText = `# Written by Portcullis, and removed by "portcullis firewall disable".
[Service]
ExecStartPost=-/bin/sh ` + restoreScript + `
ExecReload=-/bin/sh ` + restoreScript + `
`

const syncText = `[Unit]
Description=Bring the host into line with the Portcullis state
After=multi-user.target
ConditionFileIsExecutable=%s

[Service]
Type=oneshot
ExecStart=%s sync
TimeoutStartSec=15min
SyslogLevel=warning
LogLevelMax=notice
`

const timerText = `[Unit]
Description=Run portcullis sync every minute

[Timer]
OnActiveSec=1min
OnUnitInactiveSec=1min
AccuracySec=10s
`

// unitTargets pairs each unit with the target that starts it.
func unitTargets() [][2]string {
	return [][2]string{{restoreUnit, "sysinit.target"}, {syncUnit, "multi-user.target"}, {syncTimer, "timers.target"}}
}

func wantsDir(target string) string { return path.Join(unitDir, target+".wants") }

func installUnits(ctx context.Context, files *backend.Files) {
	program, err := timerProgram(files.Root, syncUnit)
	if files.Err = cmp.Or(files.Err, err); files.Err != nil {
		return
	}
	texts := map[string]string{
		restoreUnit: fmt.Sprintf(restoreText, nftProgram(files.Root)),
		syncUnit:    fmt.Sprintf(syncText, escapeSpecifiers(program), quoteProgram(program)),
		syncTimer:   timerText,
	}
	before := len(files.Changes)
	for _, pair := range unitTargets() {
		unit, target := pair[0], pair[1]
		files.Ensure(path.Join(unitDir, unit), []byte(fmt.Sprintf(preamble, unit)+texts[unit]+"\n[Install]\nWantedBy="+target+"\n"), 0o644)
		files.Link(path.Join(wantsDir(target), unit), path.Join(unitDir, unit))
	}
	files.Ensure(dropIn, []byte(dropInText), 0o644)
	if len(files.Changes) > before {
		Systemctl(ctx, files, "daemon-reload")
	}
}

// CheckTimer asks systemd whether the timer of "portcullis sync" is running, and does
// not wait for the answer. The function that it returns starts the timer if it was not.
func CheckTimer(ctx context.Context, files *backend.Files) (start func()) {
	stopped := make(chan bool, 1)
	go func() { stopped <- !files.DryRun && underSystemd(files.Root) && unitState(ctx, syncTimer) != "active" }()
	return func() {
		if <-stopped {
			Systemctl(ctx, files, "start", syncTimer)
		}
	}
}

func removeUnits(ctx context.Context, files *backend.Files) {
	before := len(files.Changes)
	if _, err := files.Root.Stat(path.Join(unitDir, syncTimer)); err == nil {
		Systemctl(ctx, files, "stop", syncTimer)
	}
	if _, err := files.Root.Stat(path.Join(unitDir, restoreUnit)); err == nil {
		Systemctl(ctx, files, "stop", restoreUnit)
	}
	for _, pair := range unitTargets() {
		files.Remove(path.Join(wantsDir(pair[1]), pair[0]))
		files.Remove(path.Join(unitDir, pair[0]))
		files.Prune(wantsDir(pair[1]))
	}
	files.Remove(dropIn)
	files.Prune(path.Dir(dropIn))
	if len(files.Changes) > before {
		Systemctl(ctx, files, "daemon-reload")
	}
}

// underSystemd reports whether systemd runs this machine, and is ours to talk to.
func underSystemd(root disk.Root) bool {
	_, err := root.Stat("/run/systemd/system")
	return !root.Scratch() && err == nil
}

// unitState returns a unit's ActiveState, or "" if there is no quick answer. It
// asks systemd on its own socket, at a fraction of the cost of running systemctl.
func unitState(ctx context.Context, unit string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel() // which closes the connection
	conn, err := dbus.Dial("unix:path=/run/systemd/private", dbus.WithContext(ctx))
	if err != nil || conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}) != nil {
		return ""
	}
	var state string
	object := conn.Object("org.freedesktop.systemd1", dbus.ObjectPath("/org/freedesktop/systemd1/unit/"+systemd.PathBusEscape(unit)))
	_ = object.CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, "org.freedesktop.systemd1.Unit", "ActiveState").Store(&state)
	return state
}

// Systemctl runs systemctl after changes to files, unless one of them failed or systemd is not ours to talk to.
func Systemctl(ctx context.Context, files *backend.Files, args ...string) {
	if files.Err == nil && !files.DryRun && underSystemd(files.Root) {
		_, files.Err = backend.Run(ctx, cmp.Or(backend.FindProgram(files.Root, "systemctl"), "systemctl"), args...)
	}
}

// timerProgram returns the program for a timer's service to run: the one that it runs
// already, while that exists, so that a temporary copy never replaces it.
func timerProgram(root disk.Root, service string) (string, error) {
	unit, _ := root.ReadFile(path.Join(unitDir, service)) // a missing unit names none
	for line := range strings.Lines(string(unit)) {
		if program, ok := strings.CutPrefix(line, "ConditionFileIsExecutable="); ok {
			program = strings.ReplaceAll(strings.TrimSpace(program), "%%", "%")
			if _, err := os.Stat(program); err == nil {
				return program, nil
			}
		}
	}
	program, err := disk.Program()
	if err != nil {
		return "", err
	}
	if strings.ContainsFunc(program, func(r rune) bool { return r < ' ' || strings.ContainsRune(`"'\`, r) }) {
		return "", fmt.Errorf("systemd cannot run a program at %q; install it at a path with no quote or backslash", program)
	}
	return program, nil
}

func escapeSpecifiers(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func quoteProgram(program string) string {
	if strings.ContainsAny(program, " ;") {
		return `"` + escapeSpecifiers(program) + `"`
	}
	return escapeSpecifiers(program)
}
