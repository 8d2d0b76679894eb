//go:build integration

package services_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"portcullis/integration/lab"
)

func TestServiceReloadsWhileDBusIsStoppedOrHangs(t *testing.T) {
	h := newServiceHost(t, serviceChecked)
	h.Sh("systemctl kill -s STOP dbus.service; portcullis config site text=two; systemctl kill -s CONT dbus.service")
	h.serves("two")
	h.Sh("systemctl stop dbus.socket dbus.service; portcullis config site text=three")
	h.serves("three")
}

func TestServiceReloadStaysPendingWhileSystemdHangs(t *testing.T) {
	h := newServiceHost(t, serviceChecked)
	// The lab's own first process can be stopped only from outside.
	signal := func(s syscall.Signal) {
		if err := syscall.Kill(h.PID(), s); err != nil {
			t.Fatal(err)
		}
	}
	signal(syscall.SIGSTOP)
	h.fails("config site text=two", `service "apache2" has not been reloaded`, "no answer in", "stays pending")
	signal(syscall.SIGCONT)
	h.serves("one")
	h.statusShows("has not been reloaded", true)
	h.Sh("portcullis sync")
	h.serves("two")
}

func TestServiceThatHangsOrCrashesOnItsFiles(t *testing.T) {
	t.Parallel()
	h := serviceHost{lab.NewHost(t, lab.Options{Systemd: true}), t}
	// It runs its config file at each reload, and exits if that fails.
	h.WriteFile("/etc/systemd/system/toy.service", `[Service]
ExecStart=/bin/sh -c 'trap "sh -e /etc/toy || exit 1" HUP; while :; do sleep 0.1; done'
ExecReload=/bin/sh -c 'grep -q hang /etc/toy && sleep 600; kill -HUP $MAINPID'
Restart=always
RestartSec=0
`, 0o644)
	h.charm("toy", "files: [{path: /etc/toy, template: x, services: [toy]}]\nservices: {toy: {timeout: 3s}}", map[string]string{"x": "{{ text }}"})
	h.Sh("systemctl daemon-reload; portcullis deploy ./toy --config text=true")

	// systemd starts it again at once, so it looks active.
	h.fails("config toy text=false", `service "toy"`, "after its reload")
	h.fails("config toy text=': hang'", `service "toy" did not reload in 3s`)
	h.Sh("grep -qx true /etc/toy")
	if state := h.Try("systemctl", "is-active", "toy"); state.Stdout != "active\n" {
		t.Errorf("it was not brought back: %v", state)
	}
}

func TestServiceReloadOutlastsAKill(t *testing.T) {
	// The check stands still while /run/pause exists, which is after the files have changed.
	h := newServiceHost(t, `{check: "touch /run/checking; while [ -e /run/pause ]; do sleep 0.05; done"}`)
	killDuring := func(command, ready string) {
		p := h.Start(append([]string{"portcullis", "config", "site"}, strings.Split(command, ",")...)...)
		lab.Eventually(t, func() error { return h.TrySh(ready).Err() })
		p.Signal(syscall.SIGKILL)
		p.Wait()
	}
	h.Sh("touch /run/pause; rm /run/checking")
	killDuring("text=two", "test -e /run/checking")
	h.serves("one")
	h.Sh("rm /run/pause; portcullis sync")
	h.serves("two")

	// Killed with apache down, the next sync still knows the way back.
	h.Sh("systemd-run -q --unit=squatter --socket-property=ListenStream=8080 sleep infinity")
	h.WriteFile("/etc/systemd/system/apache2.service.d/pause.conf",
		"[Service]\nExecStartPre=/bin/sh -c 'touch /run/starting; while [ -e /run/pause-start ]; do sleep 0.05; done'\n", 0o644)
	h.Sh("touch /run/pause-start")
	killDuring("text=three,extra=Listen 8080", "test -e /run/starting")
	h.Sh("rm /run/pause-start")
	h.fails("sync", "Address already in use")
	h.serves("two")
}

func TestServiceFilesSurviveAFullOrReadOnlyDisk(t *testing.T) {
	h := newServiceHost(t, serviceChecked)
	const folder = "/etc/apache2/conf-enabled"
	h.Sh(fmt.Sprintf("cp -a %s /root/kept; mount -t tmpfs -o size=64k,mode=755 small %[1]s; cp -a /root/kept/. %[1]s", folder))
	listing := func() string { return h.Sh("cd " + folder + "; ls -A; cat site.conf site-2.conf") }

	// There is room for the first file, but not the second.
	h.Sh(fmt.Sprintf("cat /dev/zero >%s/filler || truncate -s -4096 %[1]s/filler", folder))
	before := listing()
	h.fails("config site text=two", "no space left on device; free some space")
	h.Sh("mount -o remount,ro " + folder)
	h.fails("sync", "read-only file system; mount it read-write")
	if after := listing(); after != before {
		t.Errorf("the folder changed from\n%s\nto\n%s", before, after)
	}
	h.serves("one")

	h.Sh(fmt.Sprintf("mount -o remount,rw %s; rm %[1]s/filler; portcullis sync", folder))
	h.serves("two")
}
