//go:build integration

package packets_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

func TestPortsExposedToManySources(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		h.Serve("80/tcp", "81/tcp", "80/udp")
		var cidrs []string
		for i := range 5 {
			cidrs = append(cidrs, fmt.Sprintf("10.1.%d.0/24,fd01:%[1]d::/32", 2*i))
		}
		expect := func(open ...string) {
			t.Helper()
			want := map[string]lab.Result{"10.1.3.1 80/tcp": lab.Drop, "fd01:3::1 80/tcp": lab.Drop}
			for _, service := range []string{"80/tcp", "81/tcp", "80/udp"} {
				for _, from := range []string{"10.1.8.1 ", "fd01:2::1 "} {
					if want[from+service] = lab.Drop; slices.Contains(open, service) {
						want[from+service] = lab.Open
					}
				}
			}
			h.Expect(want)
			if status := h.Status(); !status.InSync || len(status.Overrides) > 0 {
				t.Errorf("%+v", status)
			}
		}
		h.Enable()
		h.Run("portcullis", "expose", "u", "--to-cidrs", strings.Join(cidrs, ","))
		h.Hook("open-port 80; open-port 81; open-port 80/udp")
		h.Run("nft", "-f", "/etc/portcullis/firewall.nft")
		expect("80/tcp", "81/tcp", "80/udp")
		h.Hook("close-port 80; close-port 80/udp")
		expect("81/tcp")

		// The last port takes its sets with it, and that needs no look at the policy.
		h.Load("rules: [{action: deny, source: 192.0.2.1}]")
		h.Run("nft", "add", "rule", "inet", "portcullis", "out_deny", "counter")
		h.Hook("close-port 81")
		if sets := h.Run("nft", "list", "sets"); strings.Contains(sets, "group_") {
			t.Errorf("sets are left:\n%s", sets)
		}
		if chain := h.Run("nft", "list", "chain", "inet", "portcullis", "out_deny"); !strings.Contains(chain, "counter") {
			t.Error("closing a port rewrote the policy's chains")
		}
		h.Run("portcullis", "sync")
		expect()
	})
}

// Past 128 ranges the table holds them in other sets, which the two families share while they agree.
func TestManyOpenRanges(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.Serve("80/tcp", "1256/tcp")
	expect := func(v4, v6, last lab.Result) {
		t.Helper()
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": v4, "2001:db8::7 80/tcp": v6, "10.1.1.1 1256/tcp": last})
		if status := h.Status(); !status.InSync {
			t.Errorf("%+v", status)
		}
	}
	h.Enable()
	h.Run("portcullis", "expose", "u")
	h.Hook("open-port 80; for port in $(seq 1004 2 1256); do open-port $port; done")
	expect(lab.Open, lab.Open, lab.Open)
	h.Hook("open-port 1000; open-port 1002; close-port 1256")
	expect(lab.Open, lab.Open, lab.Drop)
	h.Run("nft", "-f", "/etc/portcullis/firewall.nft")
	expect(lab.Open, lab.Open, lab.Drop)
	h.Run("portcullis", "expose", "u", "--to-cidrs", "::/0")
	expect(lab.Drop, lab.Open, lab.Drop)
	h.Hook("close-port 1000")
	expect(lab.Drop, lab.Open, lab.Drop)
}

// The kernel changes a transaction's rules and its sets a moment apart.
func TestPortsArriveInTheirNewSetBeforeTheyLeaveTheOld(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.Enable()
	h.Hook("open-port 80")
	const boxed = "10.1.0.0/24,10.1.2.0/24,10.1.4.0/24,10.1.6.0/24"
	h.Run("portcullis", "expose", "u", "--to-cidrs", boxed)
	for _, cidrs := range []string{boxed + ",10.1.8.0/24", boxed} {
		seen, inBoth := h.Generation(), false
		out := h.Intercept(func(lab.Call) {
			if now := h.Generation(); now != seen {
				table := h.Run("nft", "list", "table", "inet", "portcullis")
				seen, inBoth = now, inBoth || strings.Contains(table, "@group_") && strings.Contains(table, "10.1.0.0/24 . 80")
			}
		}, "portcullis", "expose", "u", "--to-cidrs", cidrs)
		if out.Err() != nil || !inBoth {
			t.Errorf("the port was never in both: %s", out)
		}
		h.ExpectInSync()
	}
}

// A call that changes the table leaves its socket for the kernel to release.
func TestPortCallsLeaveNoSocket(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.Enable()
	h.Hook("open-port 80")
	h.Hook("close-port 80")
	lab.Eventually(t, func() error {
		const netfilter = `$2 == 12 && $3 != 0` // of a process, not the kernel's own
		if left := h.Run("awk", netfilter, "/proc/net/netlink"); left != "" {
			return fmt.Errorf("sockets are left:\n%s", left)
		}
		return nil
	})
}

func TestManyRulesWithTheirOwnListsShareSets(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.Serve("80/tcp")
	const rules = 200
	var text strings.Builder
	for i := range rules {
		// Every third rule is for this host. Some rules have one more source, which overlaps the next rule's.
		destination, more := fmt.Sprintf(`172.30.%d.1, "fd30:%[1]d::1"`, i), ""
		if i%3 == 0 {
			destination = fmt.Sprintf("%s, %q", h.IPv4, h.IPv6)
		}
		if i%50 == 1 {
			more = fmt.Sprintf(`, 10.1.%d.0/24`, i+1)
		}
		fmt.Fprintf(&text, `- {action: deny, source: [10.1.%d.1, 10.2.%[1]d.1, "fd01:%[1]d::1", "fd02:%[1]d::1"%s], destination: [%s, 172.31.%[1]d.1, "fd31:%[1]d::1"]}`+"\n",
			i, more, destination)
	}
	h.Enable()
	h.Load("rules:\n" + text.String())
	want := map[string]lab.Result{}
	for i := 0; i < rules; i += 7 {
		result := lab.Open
		if i%3 == 0 {
			result = lab.Drop
		}
		want[fmt.Sprintf("10.1.%d.1 80/tcp", i)], want[fmt.Sprintf("fd02:%d::1 80/tcp", i)] = result, result
	}
	h.Expect(want)
	if sets := strings.Count(h.Run("nft", "--terse", "list", "sets"), "set addresses_"); sets > 2*rules {
		t.Errorf("%d lists take %d sets", 4*rules, sets)
	}
	h.Run("nft", "-f", "/etc/portcullis/firewall.nft")
	if status := h.Status(); !status.InSync {
		t.Errorf("%+v", status)
	}
}
