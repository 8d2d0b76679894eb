//go:build integration

package services_test

import (
	"fmt"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

const timerCharm = `#!/bin/sh
echo $JUJU_HOOK_NAME >>/root/ran
case $JUJU_HOOK_NAME in
update-status)
	[ -e daemon ] || { setsid sleep infinity & echo $! >daemon; }
	[ ! -e /root/broken ] && status-set active well ;;
secret-expired) secret-remove $JUJU_SECRET_ID ;;
config-changed) [ ! -e /root/kernel ] || { rm /root/kernel; juju-reboot --now; } ;;
esac
`

func TestUpdateStatusRunsOnATimer(t *testing.T) {
	t.Parallel()
	const timer, service = "portcullis-update-status.timer", "portcullis-update-status.service"
	host := lab.NewHost(t, lab.Options{Systemd: true})
	// eventually waits for a script to succeed.
	eventually := func(script string) {
		t.Helper()
		lab.Eventually(t, func() error { return host.TrySh(script).Err() })
	}
	runsTwice := func() {
		t.Helper()
		host.Sh(": >ran")
		eventually("test $(grep -c update-status ran) -ge 2")
	}
	host.WriteFile("/root/a/metadata.yaml", "name: a", 0o644)
	host.WriteFile("/root/a/config.yaml", "options: {n: {type: int}}", 0o644)
	host.WriteFile("/root/a/dispatch", timerCharm, 0o755)
	host.Run("portcullis", "deploy", "./a")
	lab.HasAll(t, "the timer", host.Run("systemctl", "show", timer), "ActiveState=active", "UnitFileState=enabled", "OnUnitInactiveUSec=5min")

	// Once the charm has nothing new to say, nothing is written. Its daemon outlives each run.
	host.Run("portcullis", "model-config", "update-status-hook-interval=1s")
	runsTwice()
	const files = "find /etc /var/lib/portcullis ! -path '*/locks/*' -printf '%p %i %C@\n'"
	before := host.Sh(files)
	if runsTwice(); host.Sh(files) != before {
		t.Errorf("idle runs changed a file:\n%s", host.Run("portcullis", "history"))
	}
	host.Sh("kill -0 $(cat /var/lib/portcullis/units/a-0/charm/daemon)")

	// It neither runs nor waits while another hook does.
	host.Sh("mkfifo go")
	hook := host.Start("portcullis", "run", "--unit", "a/0", ": >/root/ran; echo started; read </root/go; cat /root/ran")
	lab.Eventually(t, func() error { _, err := fmt.Sscanln(hook.Stdout(), new(string)); return err })
	eventually("journalctl -u " + service + " | grep -q 'skipped update-status'")
	host.Sh("echo >go")
	if out := hook.Wait(); out.Stdout != "started\n" {
		t.Errorf("a hook ran beside another: %v", out)
	}

	// A failure shows, and clears itself. Secrets expire by the same timer.
	host.Sh("touch broken")
	eventually("portcullis status | grep -q 'Failed: update-status of a/0'")
	host.Sh("rm broken; portcullis run --unit a/0 'secret-add --expire 1s key=value'")
	eventually("portcullis status | grep -q 'active  *well' && grep -q secret-expired ran && test -z \"$(ls /var/lib/portcullis/secrets)\"")

	// A hook that wants a reboot runs again after it.
	host.Sh("touch kernel; portcullis config a n=1; : >ran")
	lab.HasAll(t, "status", host.Run("portcullis", "status"), "Reboot wanted: by a/0")
	host.Reboot()
	eventually("head -2 ran | xargs | grep -qx 'config-changed update-status'")
	if status := host.Run("portcullis", "status"); strings.Contains(status, "Reboot wanted") {
		t.Errorf("the reboot is still wanted:\n%s", status)
	}

	host.Sh("systemctl stop " + timer + "; portcullis sync; systemctl is-active " + timer)
	const gone = "! systemctl is-active " + timer + " && test -z \"$(find /etc -name 'portcullis-update-status*')\""
	host.Sh("portcullis model-config update-status-hook-interval=off; " + gone)
	host.Sh("portcullis model-config --reset update-status-hook-interval; systemctl is-active " + timer)
	host.Sh("portcullis remove-application a; " + gone)
}
