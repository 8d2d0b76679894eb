//go:build integration

package fleet_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/hooks/fleet"
	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
	"portcullis/integration/lab/remote"
)

// fleetInventory opens port 80 to all but one guest on each host. A host is
// its name and the rest of its entry, as the inside of a YAML flow mapping.
func fleetInventory(client *lab.Machine, hosts ...string) {
	const head = `spec:
  config:
    profiles:
      web:
        host:
          ports: [{port: 80, protocol: tcp}]
          firewall:
            rules: [{name: "guests'; $(none) <&>", action: deny, source: 192.0.2.7}]
  hosts:
`
	const entry = "    - {profile: web, hostname: "
	client.WriteFile("/root/inventory.yaml", head+entry+strings.Join(hosts, "}\n"+entry)+"}\n", 0o644)
}

func fleetHost(m *lab.Machine, user string) string {
	return fmt.Sprintf("%s, ssh: {address: %s, user: %s}", m.Name, m.IPv4, user)
}

const fleetDenyPusher = ", host: {firewall: {rules: [{name: no-pusher, action: deny, source: 10.0.0.2}]}}"

// fleetPush pushes, and requires a summary of each host's result and the exit code that they call for.
func fleetPush(t *testing.T, client *lab.Machine, flags string, want ...string) ([]fleet.Result, lab.Output) {
	t.Helper()
	out := client.TrySh("portcullis firewall push inventory.yaml --format json " + flags)
	var results []fleet.Result
	if err := json.Unmarshal([]byte(out.Stdout), &results); err != nil {
		t.Fatalf("%v: %v", err, out)
	}
	var got []string
	code := 0
	for _, r := range results {
		summary := strings.TrimSpace(fmt.Sprint(r.Host, " ", r.Status, " ", r.Backend))
		if r.Installed {
			summary += " installed"
		}
		if !r.OK() {
			code = 1
		}
		got = append(got, summary)
	}
	if diff := cmp.Diff(want, got); diff != "" || out.Code != code {
		t.Fatalf("results (-want +got):\n%s\n%v", diff, out)
	}
	return results, out
}

func TestFleetPushToEveryBackend(t *testing.T) {
	t.Parallel()
	network := lab.New(t)
	client := network.Client
	client.Install()
	client.WriteFile("/root/.ssh/config", "ControlMaster auto\nControlPath /run/shared-%C\nControlPersist yes\n", 0o600)
	var hosts []*lab.Machine
	for _, firewall := range lab.Firewalls() {
		host := network.Host(lab.Options{Name: string(firewall), Firewall: firewall, SSH: true, Bare: true})
		host.Serve("80/tcp")
		hosts = append(hosts, host)
	}
	hosts[1].Sh("ufw allow 22/tcp; ip rule add fwmark 0x1000/0x1000 table 7")
	locked := network.Host(lab.Options{Name: "locked", SSH: true})
	locked.Serve("80/tcp")
	fleetInventory(client,
		"gone, ssh: {address: 10.0.0.99}", // on the lab's own network, where nobody has it
		fleetHost(hosts[0], "root"), fleetHost(hosts[1], "ops"), fleetHost(hosts[2], "ops"), fleetHost(locked, "ops")+fleetDenyPusher)

	fleetPush(t, client, "--dry-run --host ufw,locked", "ufw changed installed", "locked refused nftables")
	if hosts[1].Exists(fleet.InstallPath) || locked.Exists("/var/lib/portcullis") {
		t.Error("a dry run wrote to a host")
	}

	results, out := fleetPush(t, client, "", "gone unreachable",
		"nftables changed nftables installed", "ufw changed ufw installed", "firewalld changed firewalld installed", "locked refused nftables")
	if !strings.Contains(results[4].Error, `your own SSH connection from 10.0.0.2 to port 22, as rule "no-pusher" (inventory.yaml:`) {
		t.Errorf("locked: %s", results[4].Error)
	}
	if first, second := strings.Index(out.Stderr, "nftables: changed"), strings.Index(out.Stderr, "ufw: connecting"); first < 0 || first > second {
		t.Errorf("the first host did not finish before the others began:\n%s", out.Stderr)
	}
	for _, host := range hosts {
		remote.AwaitNoTimer(t, host)
		host.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "192.0.2.7 80/tcp": lab.Drop})
	}
	lab.HasAll(t, "ufw's chain, beside a routing rule on the usual bit", hosts[1].Run("iptables", "-S", "ufw-after-input"), "--mark 0x2000/0x2000")
	if got := locked.Run("portcullis", "firewall", "explain", "--from", "10.0.0.2", "22/tcp"); strings.Contains(got, "no-pusher") {
		t.Errorf("a refused policy stayed stored: %s", got)
	}

	fleetPush(t, client, "--host nftables,ufw,firewalld", "nftables unchanged nftables", "ufw unchanged ufw", "firewalld unchanged firewalld")
	// A first host that refuses stops the push.
	fleetPush(t, client, "--host locked,ufw", "locked refused nftables", "ufw not-tried")

	// The how-to, with these hosts' addresses. The other build only claims to be for ARM, so no host could run it.
	addresses := strings.NewReplacer("10.0.0.11", hosts[0].IPv4, "10.0.0.12", hosts[1].IPv4)
	client.WriteFile("/root/inventory.yaml", addresses.Replace(docpage.Blocks(t, "how-to/fleet.md", "yaml")[0]), 0o644)
	client.Sh(`cp .ssh/id_ed25519 .ssh/fleet; cp /bin/true portcullis-arm64; printf '\267' | dd of=portcullis-arm64 bs=1 seek=18 conv=notrunc`)
	docpage.Console(t, "how-to/fleet.md", 3).Run(t, client)
	hosts[1].Serve("443/tcp")
	hosts[1].Expect(map[string]lab.Result{"10.1.1.1 443/tcp": lab.Open, "10.9.0.1 443/tcp": lab.Drop})
}

func TestFleetHostThatIsCutOffUndoesTheChange(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{})
	client := host.Client
	client.Install()
	fleetInventory(client, fmt.Sprintf("host1, openSSH: {address: %s, user: ops, options: {ServerAliveInterval: 1}}%s", host.IPv4, fleetDenyPusher))

	push := client.Start("portcullis", "firewall", "push", "inventory.yaml", "--force", "--confirm-within", "8s")
	remote.Await(t, host, lab.Drop)
	if out := push.Wait(); out.Code != 1 || !strings.Contains(out.Stdout, "unconfirmed") || !strings.Contains(out.Stdout, "by itself within 8s") {
		t.Errorf("got %v", out)
	}
	remote.Await(t, host, lab.Open)
	client.Run(remote.Sudo(host.IPv4, "true")...)
}

// The user's shared connection goes on working after the host stops taking new ones.
func TestFleetConfirmsOnlyOverANewConnection(t *testing.T) {
	t.Parallel()
	host := remote.NewHost(t, lab.Options{Firewall: lab.UFW})
	client := host.Client
	client.Install()
	host.Sh("echo 'trusted: [10.0.0.2]' >p.yaml; portcullis firewall load p.yaml; portcullis firewall enable")
	client.WriteFile("/root/.ssh/config", "ControlMaster auto\nControlPath /run/shared-%C\n", 0o600)
	client.Start("ssh", "-N", "ops@"+host.IPv4)
	lab.Eventually(t, func() error { return client.Try("ssh", "-O", "check", "ops@"+host.IPv4).Err() })

	fleetInventory(client, fleetHost(host, "ops"))
	fleetPush(t, client, "--force --confirm-within 4s", "host1 unconfirmed ufw")
	remote.AwaitNoTimer(t, host)
	client.Run(remote.Sudo(host.IPv4, "true", "-S", "none")...)
}

func TestFleetLoginsAndInstalls(t *testing.T) {
	t.Parallel()
	network := lab.New(t)
	client := network.Client
	client.Install()
	bastion := network.Host(lab.Options{SSH: true, Firewall: lab.UFW, Stopped: true})
	inner := network.Host(lab.Options{SSH: true, Bare: true})
	inner.WriteFile(fleet.InstallPath, "#!/bin/sh\necho an older release\n", 0o755)
	inner.Sh("nft add rule inet filter input ip saddr 10.0.0.2 drop; echo 'echo Welcome' >/home/ops/.bashrc")
	client.Sh(`mv .ssh/id_ed25519 "it's 100% a key"`)
	hostKey, otherKey := inner.ReadFile("/etc/ssh/ssh_host_ed25519_key.pub"), client.ReadFile("/root/.ssh/id_ed25519.pub")
	inventory := func(key string) {
		const login = `user: ops, keyPath: "/root/it's 100% a key"`
		fleetInventory(client, fmt.Sprintf("host1, ssh: {address: %s, %s}", bastion.IPv4, login),
			fmt.Sprintf("host2, ssh: {address: %s, %s, hostKey: %q, bastion: {address: %s, %[2]s}}", inner.IPv4, login, strings.TrimSpace(key), bastion.IPv4))
	}

	inventory(otherKey)
	results, _ := fleetPush(t, client, "", "host1 skipped", "host2 unreachable")
	if !strings.Contains(results[0].Error, "--backend nftables") || !strings.Contains(results[1].Error, "Host key verification failed") {
		t.Errorf("results = %+v", results)
	}

	// A build that does not run there never replaces the one that is installed.
	inventory(hostKey)
	fleetPush(t, client, "--host host2 --binary /bin/false", "host2 failed")
	if got := inner.Sh("ls -A /usr/local/bin | grep portcullis; portcullis"); got != "portcullis\nan older release\n" {
		t.Errorf("after a failed install: %q", got)
	}
	fleetPush(t, client, "--backend nftables", "host1 changed nftables", "host2 changed nftables installed")

	bastion.Run("rm", "/etc/sudoers.d/ops")
	if results, _ = fleetPush(t, client, "--host host1", "host1 failed"); !strings.Contains(results[0].Error, "sudo without a password") {
		t.Errorf("without sudo: %s", results[0].Error)
	}
}
