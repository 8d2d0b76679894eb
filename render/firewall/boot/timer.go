package boot

import (
	"context"
	"fmt"
	"path"
	"time"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/disk"
)

const (
	updateStatusUnit  = "portcullis-update-status.service"
	updateStatusTimer = "portcullis-update-status.timer"

	updateStatusPreamble = `# Written by Portcullis, and removed with its last unit. Set the interval with:
# portcullis model-config update-status-hook-interval=5m
`
)

// Portcullis times each hook itself, and a daemon that a hook starts must outlive the run.
const updateStatusText = updateStatusPreamble + `[Unit]
Description=Run update-status for the units of Portcullis
ConditionFileIsExecutable=%s
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart=%s update-status
KillMode=process
`

const updateStatusTimerText = updateStatusPreamble + `[Unit]
Description=Run portcullis update-status every %s

[Timer]
OnActiveSec=%[2]dms
OnUnitInactiveSec=%[2]dms
AccuracySec=1s

[Install]
WantedBy=timers.target
`

// ScheduleUpdateStatus has systemd run "portcullis update-status" at that interval,
// from now and after each boot, or stop doing so if it is zero. Only if thorough is
// set does it look for a timer that was stopped. With no systemd it does nothing.
func ScheduleUpdateStatus(ctx context.Context, root disk.Root, interval time.Duration, thorough bool) (changed bool, err error) {
	if !underSystemd(root) {
		return false, nil
	}
	files := &backend.Files{Root: root}
	service, timer, link := path.Join(unitDir, updateStatusUnit), path.Join(unitDir, updateStatusTimer), path.Join(wantsDir("timers.target"), updateStatusTimer)
	if interval == 0 {
		if _, err := root.Stat(timer); err == nil {
			Systemctl(ctx, files, "stop", updateStatusTimer)
		}
		for _, file := range []string{link, timer, service} {
			files.Remove(file)
		}
		if len(files.Changes) > 0 {
			files.Prune(path.Dir(link))
			Systemctl(ctx, files, "daemon-reload")
		}
		return len(files.Changes) > 0, files.Err
	}
	program, err := timerProgram(root, updateStatusUnit)
	if err != nil {
		return false, err
	}
	files.Ensure(service, fmt.Appendf(nil, updateStatusText, escapeSpecifiers(program), quoteProgram(program)), 0o644)
	files.Ensure(timer, fmt.Appendf(nil, updateStatusTimerText, interval, interval.Milliseconds()), 0o644)
	files.Link(link, timer)
	switch {
	case len(files.Changes) > 0:
		Systemctl(ctx, files, "daemon-reload")
		Systemctl(ctx, files, "restart", updateStatusTimer)
	case thorough && unitState(ctx, updateStatusTimer) != "active":
		Systemctl(ctx, files, "start", updateStatusTimer)
	}
	return len(files.Changes) > 0, files.Err
}
