//go:build integration

package lockout_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
	"portcullis/integration/lab/remote"
)

// lockoutPage returns the manual's commands: a refused enable, a load that waits, and its confirmation.
func lockoutPage(t *testing.T) docpage.Steps { return docpage.Console(t, "reference/lockout.md", 3) }

func lockoutRefused(t *testing.T, out lab.Output, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if out.Code != 1 || !strings.Contains(out.Stderr, want) {
			t.Fatalf("want exit 1 and %q; got %v", want, out)
		}
	}
}

func TestLockoutOwnConnectionNeedsForce(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	client := host.Client
	const refusal, load = "would shut out your own SSH connection from ", "portcullis firewall load /srv/operator.yaml"

	// Stored while the firewall is off, the policy is caught when it is turned on.
	client.Run(remote.Sudo(host.IPv4, load)...)
	lockoutRefused(t, client.Try(remote.Sudo(host.IPv4, "portcullis firewall enable")...), refusal+"10.0.0.2 to port 22", `"no-operator"`, "--force")
	host.Sh("portcullis firewall load /srv/guest.yaml; portcullis firewall enable")

	lockoutRefused(t, client.Try(remote.Sudo(host.IPv4, load)...), refusal+"10.0.0.2")
	lockoutRefused(t, client.Try(remote.Sudo(host.IPv6, load+" --dry-run")...), refusal+"fd00::2")
	lockoutRefused(t, client.Try(remote.Sudo(host.IPv4, load+" --confirm-within 1h")...), refusal)
	lockoutRefused(t, client.Try(remote.Sudo(host.IPv4, "portcullis rollback")...), refusal)
	host.WriteFile("/srv/uplink.yaml", `rules: [{action: deny, ingress: "eth0*", port: 22}]`, 0o644)
	lockoutRefused(t, client.Try(remote.Sudo(host.IPv6, "portcullis firewall load /srv/uplink.yaml")...), refusal+"fd00::2")
	host.Sh(`nft 'table inet moved { chain pre { type nat hook prerouting priority -100; tcp dport 2022 redirect to :22; }; }'
		echo 'default: deny' >/srv/closed.yaml`)
	for _, address := range []string{host.IPv4, host.IPv6} {
		lockoutRefused(t, client.Try(remote.Sudo(address, "portcullis firewall load /srv/closed.yaml", "-p", "2022")...), refusal, "to port 2022")
	}
	// No process from sshd down has SSH_CONNECTION left: only the sockets can tell.
	lockoutRefused(t, client.Try("ssh", "ops@"+host.IPv4, "exec env -i /usr/bin/sudo "+load), refusal)
	lockoutRefused(t, client.Try("ssh", "root@"+host.IPv4, "exec env -i /usr/local/bin/"+load), refusal)
	// Under a terminal multiplexer, which any shell of that name can play, sshd is no ancestor.
	client.Start("ssh", "ops@"+host.IPv4, "touch attached; sleep 600")
	host.Sh("cp /bin/bash /srv/tmux; until [[ -e /home/ops/attached ]]; do sleep 0.05; done")
	lockoutRefused(t, host.Try("/srv/tmux", "-c", load+"; exit"), refusal)
	host.Expect(map[string]lab.Result{"10.0.0.2 80/tcp": lab.Open, "192.0.2.7 80/tcp": lab.Drop})

	// Somebody else may shut the operator out, and so may --force.
	client.AddAddress("10.1.1.1")
	client.Run(remote.Sudo(host.IPv4, load, "-b", "10.1.1.1")...)
	host.Run("portcullis", "rollback")
	client.Start(remote.Sudo(host.IPv4, load+" --force")...)
	remote.Await(t, host, lab.Drop)
}

func TestLockoutSSHPortsAreNeverClosed(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	host.Serve("2200/tcp")
	// One sshd is known only by its process, and another, not yet started, only by its configuration.
	host.Run("/usr/sbin/sshd", "-p", "2222", "-o", "PidFile=none")
	host.WriteFile("/etc/ssh/sshd_config.d/port.conf", "Port 2223\n", 0o644)
	host.WriteFile("/srv/wide/metadata.yaml", "name: wide\n", 0o644)
	host.WriteFile("/srv/closed.yaml", "default: deny\ndefault-out: deny\n", 0o644)
	host.Sh(`portcullis deploy /srv/wide; portcullis run --unit wide/0 "open-port 1-3000/tcp"`)

	host.Client.Run(remote.Sudo(host.IPv4, "portcullis firewall enable", "-p", "2222")...)
	host.Run("/usr/sbin/sshd", "-o", "PidFile=none")
	for _, step := range []string{"true", "portcullis firewall load /srv/closed.yaml"} {
		for _, port := range []string{"22", "2222", "2223"} {
			host.Client.Run(remote.Sudo(host.IPv6, step, "-p", port)...)
		}
		host.Expect(map[string]lab.Result{"10.0.0.2 80/tcp": lab.Drop, "10.0.0.2 2200/tcp": lab.Drop})
	}
}

// A session that began before connections were tracked is first seen from our
// side when the command prints, and must not be taken for an outbound one.
func TestLockoutDefaultOutSparesAnOlderSession(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	host.WriteFile("/srv/out.yaml", "default: deny\ndefault-out: deny\n", 0o644)
	host.Run("portcullis", "firewall", "load", "/srv/out.yaml")
	session := remote.Sudo(host.IPv4, "sh -c 'sleep 0.3; portcullis firewall enable >/dev/null 2>&1; echo still here'")
	if out := host.Client.Try(append([]string{"timeout", "60"}, session...)...); out.Stdout != "still here\n" {
		t.Errorf("the session stalled: %v", out)
	}
}

func TestLockoutEnableListsConnectedPeers(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	host.Client.AddAddress("10.1.1.1", "fd00:1::1")
	host.Client.Connect("10.1.1.1", host.IPv4, 80)
	host.Sh("echo 'default: deny' >p.yaml; portcullis firewall load p.yaml")
	lockoutPage(t)[:1].Run(t, host)

	host.Client.Connect("fd00:1::1", host.IPv6, 80)
	lockoutRefused(t, host.Try("portcullis", "firewall", "enable"),
		"10.1.1.1 to 80/tcp", "fd00:1::1 to 80/tcp", "trusted: [10.1.1.1, fd00:1::1]", "--force")
	host.Expect(map[string]lab.Result{"192.0.2.7 80/tcp": lab.Open})

	// The suggestion works as it is printed.
	host.Sh("echo 'trusted: [10.1.1.1, fd00:1::1]' >>p.yaml; portcullis firewall load p.yaml; portcullis firewall enable")
	host.Expect(map[string]lab.Result{"192.0.2.7 80/tcp": lab.Drop, "10.1.1.1 80/tcp": lab.Open, "fd00:1::1 80/tcp": lab.Open})
}

func TestLockoutWhenOnlyOurAllowAdmitsSSH(t *testing.T) {
	t.Parallel()
	for firewall, rule := range map[lab.Firewall]struct{ remove, add string }{
		lab.UFW:       {"true", "ufw allow OpenSSH"},
		lab.Firewalld: {"firewall-cmd --remove-service ssh", "firewall-cmd --add-service ssh"},
	} {
		t.Run(string(firewall), func(t *testing.T) {
			t.Parallel()
			host := remote.NewHost(t, lab.Options{Firewall: firewall})
			host.Sh(`portcullis add-space admins 10.0.0.0/24; echo 'trusted: [admins]' >p.yaml
				portcullis firewall load p.yaml; portcullis firewall enable; ` + rule.remove)
			for _, command := range []string{"firewall disable", "firewall enable --backend nftables", "firewall load /srv/guest.yaml", "remove-subnet 10.0.0.0/24"} {
				lockoutRefused(t, host.Client.Try(remote.Sudo(host.IPv4, "portcullis "+command)...), "allow 22/tcp in "+string(firewall)+" first")
			}
			host.Sh(rule.add)
			if firewall == lab.Firewalld { // the default zone's rule is no help to an operator whom an ipset puts in another
				host.Sh(`firewall-cmd --permanent --new-ipset=staff --type=hash:ip; firewall-cmd --permanent --ipset=staff --add-entry=10.0.0.2
					firewall-cmd --reload; firewall-cmd --zone=drop --add-source=ipset:staff`)
				lockoutRefused(t, host.Client.Try(remote.Sudo(host.IPv4, "portcullis firewall disable")...), "allow 22/tcp in firewalld first")
				host.Sh("firewall-cmd --zone=drop --remove-source=ipset:staff")
			}
			host.Client.Run(remote.Sudo(host.IPv4, "portcullis firewall disable")...)
			host.Client.Run(remote.Sudo(host.IPv4, "true")...)
		})
	}
}

func TestLockoutWhenOnlyAUnitsExposureAdmitsSSH(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{Firewall: lab.UFW})
	host.WriteFile("/srv/jump/metadata.yaml", "name: jump\n", 0o644)
	host.Sh(`portcullis deploy /srv/jump; portcullis run --unit jump/0 "open-port 22/tcp"; portcullis expose jump; portcullis firewall enable`)
	for _, command := range []string{"unexpose jump", "expose jump --to-cidrs 10.1.1.0/24", "remove-application jump"} {
		lockoutRefused(t, host.Client.Try(remote.Sudo(host.IPv4, "portcullis "+command)...), "would shut out your own SSH connection")
	}
}

// Until somebody connects, the port belongs to systemd and no sshd runs.
func TestLockoutSocketActivatedSSHOutlastsAReboot(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{Systemd: true})
	host.WriteFile("/etc/systemd/system/ssh.socket.d/port.conf", "[Socket]\nListenStream=\nListenStream=2224\n", 0o644)
	host.Sh(`systemctl disable --now ssh.service; systemctl enable --now ssh.socket
		echo 'default: deny' >p.yaml; portcullis firewall load p.yaml; portcullis firewall enable`)
	host.Reboot()
	host.Expect(map[string]lab.Result{"10.0.0.2 80/tcp": lab.Drop})
	host.Client.Run(remote.Sudo(host.IPv4, "true", "-p", "2224")...)
}

func TestLockoutGuardsBothWaysOutOfAuditMode(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{Firewall: lab.UFW})
	operator := func(command string) lab.Output { return host.Client.Try(remote.Sudo(host.IPv4, command)...) }
	host.Sh("ufw allow 22/tcp")
	if err := operator("sh -c 'portcullis firewall enable --audit && portcullis firewall load /srv/operator.yaml'").Err(); err != nil {
		t.Fatal(err)
	}
	lockoutRefused(t, operator("portcullis firewall enable --enforce"), "would shut out your own SSH connection")

	host.WriteFile("/srv/ssh.yaml", "ports: [22/tcp]\n", 0o644)
	host.Sh("portcullis firewall load /srv/ssh.yaml; portcullis firewall enable --enforce; ufw delete allow 22/tcp")
	lockoutRefused(t, operator("portcullis firewall enable --audit"), "no longer let it through ufw")

	// Undoing an unconfirmed change brings the earlier mode back.
	host.Sh("portcullis firewall enable --audit --confirm-within 1h")
	host.Expect(map[string]lab.Result{"10.0.0.2 22/tcp": lab.Drop})
	host.Sh("portcullis rollback")
	host.Expect(map[string]lab.Result{"10.0.0.2 22/tcp": lab.Open})
}
