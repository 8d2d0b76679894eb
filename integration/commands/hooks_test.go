//go:build integration

package commands_test

import (
	"fmt"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// What hooks get from a real machine, which a scratch root leaves out.
func TestHooksOnARealMachine(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Systemd: true})
	host.Sh(`mkdir -p /srv/web && printf 'name: web\nprovides: {site: http}\n' >/srv/web/metadata.yaml && portcullis deploy /srv/web`)
	run := func(command string) string {
		return strings.TrimSpace(host.Run("portcullis", "run", "--unit", "web/0", command))
	}

	run("juju-log -l WARNING no database yet")
	lab.Eventually(t, func() error {
		if logged := host.Run("journalctl", "-p", "warning", "-o", "cat", "JUJU_UNIT_NAME=web/0"); !strings.Contains(logged, "web/0: no database yet") {
			return fmt.Errorf("the journal has %q", logged)
		}
		return nil
	})
	if host.Exists("/var/lib/portcullis/log") {
		t.Error("a log file was written beside the journal")
	}

	address := run("network-get site --bind-address")
	if routed := host.Sh("ip -4 -o address show dev $(ip route show default | cut -d' ' -f5)"); !strings.Contains(routed, "inet "+address+"/") {
		t.Errorf("network-get gives %s, but the default route's interface has %s", address, routed)
	}

	// Charms' cron jobs call juju-exec by its full path.
	if unit := host.Run("env", "-i", "PATH=/usr/bin", "/usr/bin/juju-exec", "web/0", "echo $JUJU_UNIT_NAME"); unit != "web/0\n" {
		t.Errorf("juju-exec ran in %q", unit)
	}

	// charmhelpers finds Juju's version this way. A real Juju that comes later answers for itself.
	const ask = `for jujud in /var/lib/juju/tools/machine-*/jujud; do $jujud version; done`
	if version := run(ask); !strings.HasPrefix(version, "3.6.0-") {
		t.Errorf("jujud says %q", version)
	}
	host.Sh(`mkdir /var/lib/juju/tools/machine-7 && cd /var/lib/juju/tools/machine-7 && printf '#!/bin/sh\necho 2.9.9\n' >jujud && chmod +x jujud`)
	if versions := host.Sh(ask); strings.Count(versions, "2.9.9") != 2 {
		t.Errorf("beside a real jujud the answers are %q", versions)
	}
	host.Sh("rm -r /var/lib/juju/tools/machine-7 && portcullis remove-application web")
	if host.Exists("/var/lib/juju") || host.Exists("/usr/bin/juju-exec") {
		t.Error("a link outlasted the last unit")
	}

	// Another program of that name is neither replaced nor removed.
	host.WriteFile("/usr/bin/juju-exec", "another", 0o644)
	host.WriteFile("/root/other/metadata.yaml", "name: other\n", 0o644)
	host.Sh("portcullis deploy ./other && portcullis run --unit other/0 true && portcullis remove-application other")
	if got := host.ReadFile("/usr/bin/juju-exec"); got != "another" {
		t.Errorf("juju-exec now holds %.20q", got)
	}
}

// A charm may refuse storage that is no mount point.
func TestStorageIsAMountPoint(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.WriteFile("/root/db/metadata.yaml", "name: db\nstorage: {data: {type: filesystem, location: /srv/db}}\n", 0o644)
	host.WriteFile("/root/db/hooks/install", "#!/bin/sh\nmountpoint /srv/db\n", 0o755)
	mounts := func(after, want string) {
		t.Helper()
		host.Sh(after)
		if got := host.TrySh("findmnt --list --noheadings --output TARGET | grep ^/srv").Stdout; got != want {
			t.Errorf("after %q the mounts are %q, want %q", after, got, want)
		}
	}
	mounts("portcullis deploy ./db", "/srv/db\n")
	mounts("umount /srv/db; portcullis hook db/0 install", "/srv/db\n") // as after a reboot
	mounts("portcullis remove-application db --destroy-storage; test ! -e /srv/db", "")
	mounts("portcullis deploy ./db --storage data=/srv/given", "/srv/given\n")

	// The operator's disk stays mounted, whether it came after the unit or before it.
	mounts("umount /srv/given; mount -t tmpfs disk /srv/given; portcullis remove-application db", "/srv/given\n")
	mounts("portcullis deploy ./db --storage data=/srv/given; portcullis remove-application db", "/srv/given\n")
}
