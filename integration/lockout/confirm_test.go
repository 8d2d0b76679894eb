//go:build integration

package lockout_test

import (
	"errors"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/remote"
)

func TestConfirmKeepsAChangeAndItsAbsenceUndoesOne(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	host.Run("portcullis", "firewall", "load", "/srv/guest.yaml")

	host.Client.Run(remote.Sudo(host.IPv4, "portcullis firewall enable --confirm-within 1s")...)
	remote.AwaitNoTimer(t, host)
	if tables := host.Run("nft", "list", "tables"); strings.Contains(tables, "portcullis") {
		t.Errorf("an unconfirmed enable left its table:\n%s", tables)
	}
	lockoutRefused(t, host.Try("portcullis", "firewall", "confirm"), `"firewall enable" was undone`)

	host.Client.Run(remote.Sudo(host.IPv4, "portcullis firewall enable --confirm-within 1h")...)
	host.Client.Run(remote.Sudo(host.IPv4, "portcullis firewall confirm")...)
	remote.AwaitNoTimer(t, host)
	host.Expect(map[string]lab.Result{"192.0.2.7 80/tcp": lab.Drop})

	host.Run("portcullis", "firewall", "disable", "--confirm-within", "1s")
	remote.AwaitNoTimer(t, host)
	host.Expect(map[string]lab.Result{"192.0.2.7 80/tcp": lab.Drop})

	host.WriteFile("/root/policy.yaml", "rules: []\n", 0o644)
	host.Client.WriteFile("/root/.ssh/config", "Host web1\nHostName "+host.IPv4+"\nUser ops\n", 0o600)
	lockoutPage(t)[1:2].Run(t, host)
	lockoutPage(t)[2:].Run(t, host.Client)
	remote.AwaitNoTimer(t, host)
	host.Expect(map[string]lab.Result{"192.0.2.7 80/tcp": lab.Open})
}

func TestConfirmUndoesAfterTheSessionIsKilled(t *testing.T) {
	t.Parallel()
	const hangUp = "kill -HUP $(pgrep -f '^sshd: ops')"
	for name, tc := range map[string]struct {
		systemd    bool
		root, kill string
	}{
		"no init":               {kill: hangUp},
		"no init, scratch root": {kill: hangUp, root: " --root /srv/root"},
		"systemd":               {systemd: true, kill: "systemctl kill --signal KILL user-$(id -u ops).slice"},
		"systemd, scratch root": {systemd: true, kill: "systemctl kill --signal KILL user-$(id -u ops).slice", root: " --root /srv/root"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := remote.NewHost(t, lab.Options{Systemd: tc.systemd})
			lab.NoPeriodicSync(host)
			host.Sh("portcullis firewall enable --backend nftables" + tc.root)

			// The host itself ends the session, as soon as the change is made.
			killer := host.Start("bash", "-ec", "until [[ -e /run/changed ]]; do sleep 0.05; done; "+tc.kill)
			host.Client.Start(remote.Sudo(host.IPv4,
				"sh -c 'portcullis firewall load /srv/operator.yaml --force --confirm-within 3s"+tc.root+" && touch /run/changed; sleep 600'", "-tt")...)
			if err := killer.Wait().Err(); err != nil {
				t.Fatal(err)
			}
			remote.Await(t, host, lab.Open)
			lockoutRefused(t, host.Client.Try(remote.Sudo(host.IPv4, "portcullis firewall confirm"+tc.root)...), "was undone")
		})
	}
}

func TestConfirmUndoesAtAReboot(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{Systemd: true})
	host.Sh("portcullis firewall load /srv/operator.yaml; portcullis firewall enable --confirm-within 1h")
	host.Crash()
	host.Expect(map[string]lab.Result{"10.0.0.2 80/tcp": lab.Open})

	host.Sh("portcullis firewall load /srv/guest.yaml; portcullis firewall enable")
	for _, restart := range []func(){host.Crash, host.Reboot} {
		host.Client.Start(remote.Sudo(host.IPv4, "portcullis firewall load /srv/operator.yaml --force --confirm-within 1h")...)
		remote.Await(t, host, lab.Drop)
		restart()
		host.Expect(map[string]lab.Result{"10.0.0.2 80/tcp": lab.Open, "192.0.2.7 80/tcp": lab.Drop})
		lockoutRefused(t, host.Client.Try(remote.Sudo(host.IPv4, "portcullis firewall confirm")...), "was undone")
	}

	// Once confirmed, a change outlasts a reboot.
	host.Sh("portcullis firewall load /srv/operator.yaml --confirm-within 1h; portcullis firewall confirm")
	host.Crash()
	host.Expect(map[string]lab.Result{"10.0.0.2 80/tcp": lab.Drop, "192.0.2.7 80/tcp": lab.Open})
}

// With no systemd, nothing of ours runs at boot: nftables.conf is all there is.
func TestConfirmKeepsAnUnconfirmedChangeOutOfTheBootRuleset(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	host.Serve("81/tcp")
	host.WriteFile("/srv/web/metadata.yaml", "name: web\n", 0o644)
	host.Sh(`portcullis deploy /srv/web; portcullis expose web; portcullis run --unit web/0 "open-port 81"
		portcullis firewall load /srv/guest.yaml; portcullis firewall enable
		portcullis firewall load /srv/operator.yaml --confirm-within 1h; portcullis sync
		portcullis run --unit web/0 "close-port 81"`)
	host.Run(append([]string{"kill", "-KILL"}, remote.UndoTimers(host)...)...)
	host.Run("nft", "-f", "/etc/nftables.conf")
	host.Expect(map[string]lab.Result{"10.0.0.2 80/tcp": lab.Open, "192.0.2.7 80/tcp": lab.Drop, "10.0.0.2 81/tcp": lab.Drop})
}

func TestConfirmTimerIsReplacedAndUndoesWhenTerminated(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	host.Sh("portcullis firewall enable; portcullis firewall load /srv/operator.yaml --confirm-within 1h")
	host.Run(append([]string{"kill", "-KILL"}, remote.UndoTimers(host)...)...)
	remote.AwaitNoTimer(t, host)

	host.Run("portcullis", "sync")
	host.Expect(map[string]lab.Result{"10.0.0.2 80/tcp": lab.Drop})
	host.Run(append([]string{"kill", "-TERM"}, remote.UndoTimers(host)...)...)
	remote.Await(t, host, lab.Open)
}

func TestConfirmUndoesOnAReadOnlyDisk(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	host.Sh(`mkdir -p /var/lib/portcullis; mount -t tmpfs -o mode=700 tmpfs /var/lib/portcullis
		portcullis firewall enable; portcullis firewall load /srv/operator.yaml --confirm-within 3s
		mount -o remount,ro /var/lib/portcullis`)
	remote.Await(t, host, lab.Open)

	// The timer stays until it has stored what it enforced.
	host.Run("mount", "-o", "remount,rw", "/var/lib/portcullis")
	lab.Eventually(t, func() error {
		if strings.Contains(host.Run("portcullis", "firewall", "explain", "--from", "10.0.0.2", "80/tcp"), "no-operator") {
			return errors.New("the undo is not stored")
		}
		return nil
	})
}
