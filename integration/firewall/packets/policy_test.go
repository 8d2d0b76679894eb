//go:build integration

package packets_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

func TestPolicyNamesFollowARealResolverOnTheWire(t *testing.T) {
	t.Parallel()
	network := lab.New(t)
	host := network.Host(lab.Options{})
	network.Client.Serve("443/tcp")
	const first, first6, second, denied = "192.0.2.1", "2001:db8::1", "192.0.2.2", "198.51.100.1"

	host.WriteFile("/run/names", "", 0o644)
	resolver := host.Start("dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/test/",
		"--listen-address=127.0.0.1", "--bind-interfaces", "--user=root", "--addn-hosts=/run/names")
	resolveTo := func(addresses ...string) {
		host.WriteFile("/run/names", strings.Join(addresses, " mirror.test\n")+" mirror.test\n", 0o644)
		lab.Eventually(t, func() error { return host.TrySh("ss -Hlun | grep -q 127.0.0.1:53").Err() })
		resolver.Signal(syscall.SIGHUP)
		lab.Eventually(t, func() error { return host.TrySh("getent ahostsv4 mirror.test | grep -qw " + addresses[0]).Err() })
	}
	expect := func(want map[string]lab.Result) {
		t.Helper()
		for address, result := range want {
			if got := host.Outbound(address, "443/tcp"); got != result {
				t.Errorf("to %s: got %v, want %v", address, got, result)
			}
		}
	}

	resolveTo(first, first6)
	host.WriteFile("/root/policy.yaml", `
default-out: deny
rules:
  - {action: allow, direction: out, destination: mirror.test, port: 443}
  - {action: deny, direction: out, destination: 198.51.100.0/24}
`, 0o600)
	host.Sh("portcullis firewall enable --backend nftables && portcullis firewall load /root/policy.yaml")
	expect(map[string]lab.Result{first: lab.Open, first6: lab.Open, second: lab.Drop})

	resolveTo(second, denied)
	host.Run("portcullis", "sync")
	expect(map[string]lab.Result{first: lab.Drop, first6: lab.Drop, second: lab.Open, denied: lab.Drop})

	resolver.Signal(syscall.SIGKILL)
	resolver.Wait()
	if out := host.Try("portcullis", "sync"); out.Err() != nil || !strings.Contains(out.String(), "keep its last addresses") {
		t.Errorf("sync with no resolver: %s", out)
	}
	expect(map[string]lab.Result{second: lab.Open})
}

func TestPolicyBlocklistAndPlanOnTheWire(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Serve("443/tcp")
	host.Client.Serve("443/tcp")

	const page = "how-to/blocklist.md"
	rules := docpage.Blocks(t, page, "yaml")
	host.WriteFile("/root/blocklist.txt", docpage.Blocks(t, page, "text")[0], 0o600)
	host.WriteFile("/root/blocklist.yaml", rules[0], 0o600)
	host.Put(lab.Checkout(t, "docs/examples/firewall/host.yaml"), "/root/host.yaml")
	host.Sh("portcullis firewall load host.yaml; portcullis firewall enable --backend nftables")
	docpage.Console(t, "how-to/blocklist.md", 3).Run(t, host)
	host.Expect(map[string]lab.Result{"198.51.100.9 443/tcp": lab.Drop, "11.0.0.2 443/tcp": lab.Open})

	update := func(list string) lab.Output {
		host.WriteFile("/srv/list", list, 0o600)
		return host.TrySh("LIST_URL=file:///srv/list; " + docpage.Block(t, "how-to/blocklist.md", "curl"))
	}
	var list strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&list, "11.%d.%d.%d\n", i>>15, i>>7&255, i&127*2)
	}
	host.WriteFile("/root/blocklist.yaml", rules[0]+rules[1], 0o600)
	if err := update(host.ReadFile("/root/blocklist.txt") + list.String()).Err(); err != nil {
		t.Fatal(err)
	}
	if got := host.Outbound("11.0.0.2", "443/tcp"); !got.Blocked() {
		t.Errorf("to a listed address: %s", got)
	}
	for _, download := range []string{"", "<html>502</html>"} {
		if out := update(download); out.Code != 1 {
			t.Errorf("a download of %q: %s", download, out)
		}
	}
	want := map[string]lab.Result{
		"11.0.0.2 443/tcp": lab.Drop, "11.3.13.62 443/tcp": lab.Drop, "11.3.13.61 443/tcp": lab.Open,
		"203.0.113.8 443/tcp": lab.Drop, "203.0.113.7 443/tcp": lab.Open, "2001:db8:bad::1 443/tcp": lab.Drop,
	}

	// A policy that the backend cannot express is refused where it was written, and the old one stays.
	host.WriteFile("/root/legacy.yaml", `spec:
  hosts:
    - hostname: a
      host:
        policy:
          routed: {ingress: {name: public}, egress: {name: trusted}}
`, 0o600)
	for _, command := range []string{"plan", "load"} {
		if out := host.TrySh("portcullis firewall " + command + " --host a /root/legacy.yaml"); out.Err() == nil || !strings.Contains(out.String(), "legacy.yaml:6: ") {
			t.Errorf("%s of a firewalld policy on nftables: %s", command, out)
		}
	}
	host.Expect(want)
	if plan := host.Run("portcullis", "firewall", "plan"); !strings.HasPrefix(plan, "nothing would change") {
		t.Errorf("with all in force, the plan is %q", plan)
	}

	host.Run("nft", "delete", "table", "inet", "portcullis")
	if plan := host.Run("portcullis", "firewall", "plan"); !strings.Contains(plan, "~ table inet portcullis") {
		t.Errorf("with the table gone, the plan is %q", plan)
	}
	host.Expect(map[string]lab.Result{"11.0.0.2 443/tcp": lab.Open}) // so the plan changed nothing
	lab.HasAll(t, "explain's warning", host.TrySh("portcullis firewall explain --from 11.0.0.2 443/tcp").Stderr, "differs from the state", "portcullis sync")
	host.Sh("rm blocklist.* host.yaml && portcullis sync")
	host.Expect(want)
}
