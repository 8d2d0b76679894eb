//go:build integration

package bench_test

import (
	"fmt"
	"strings"

	"portcullis/integration/lab"
	"portcullis/render/firewall/kernel"
)

// firstPort is where the ports that are timed begin.
const firstPort = 1000

// withRanges returns a unit's host on which n ranges are open.
func (b *bench) withRanges(n int) host {
	h := b.unitHost(lab.NFTables)
	h.WriteFile("/root/hook.sh", strings.Join(eachPort("open-port %d", apart(10000, n)), "\n"), 0o644)
	h.Run("portcullis", "hook", "app/0", "update-status")
	if got := strings.Count(h.Run("portcullis", "run", "--unit", "app/0", "opened-ports"), "\n"); got != n {
		b.Fatalf("%d ranges are open, want %d", got, n)
	}
	return h
}

// inHook times open-port as a hook calls it: late in a hook, and as its first call.
func inHook(b *bench) {
	sizes := []int{10, size(1000, 20), size(10000, 30)}
	rounds := size(501, 1)
	var hosts []host
	var hooks []*stopwatch
	var later, first, direct []*side
	for _, n := range sizes {
		h := b.withRanges(n)
		h.serve(80)
		hook := b.startInHook(h)
		hosts, hooks = append(hosts, h), append(hooks, hook)
		later = append(later, &side{name: fmt.Sprintf("open-port in a hook, %d ranges open", n), round: func(round int, timed timer) {
			if timed(hook, "open-port 80"); round < rounds {
				hook.run("close-port 80")
			}
		}})
		first = append(first, &side{name: fmt.Sprintf("open-port as a hook's first call, %d ranges open", n), round: func(_ int, timed timer) {
			h.run("close-port 80")
			hook := b.startInHook(h)
			timed(hook, "open-port 80")
			hook.stop()
			b.expect(h, true, 80)
		}})
		direct = append(direct, b.opening(h, fmt.Sprintf("open-port outside a hook, %d ranges open", n)))
	}
	empty := emptyProgram(hooks[0])
	race(rounds, append(later, empty)...)
	for i, h := range hosts {
		b.expect(h, false, 80)
		hooks[i].stop()
		b.expect(h, true, 80)
	}
	race(size(11, 1), append(first, direct...)...)

	b.compare(later[0], empty, atMost(1.5), within(15))
	b.compare(later[1], later[0], atMost(2))
	b.compare(first[1], first[0], atMost(2))
	b.compare(direct[1], direct[0], atMost(1.5))
	for _, sides := range [][]*side{later, first, direct} {
		b.compare(sides[2], sides[1], tenfold(sizes[1])...)
	}
}

// opening is a side that opens a new port in each round, durably and in force.
func (b *bench) opening(h host, name string) *side {
	return &side{name: name, round: func(n int, timed timer) {
		port := firstPort + 2*n
		h.serve(port)
		timed(h.stopwatch, fmt.Sprint("open-port ", port))
		b.expect(h, true, port)
	}}
}

// besideLargeUnits times open-port outside a hook while ten other units each store 1.5 MiB.
func besideLargeUnits(b *bench) {
	alone, beside := b.unitHost(lab.NFTables), b.unitHost(lab.NFTables)
	beside.Sh(fmt.Sprintf(`portcullis deploy ./app other -n %d
		portcullis run --application other '{ printf "k: "; head -c 1152K /dev/urandom | base64 -w0; } | state-set --file -'
		sync --file-system /root`, size(10, 1)))
	ours, peer := b.opening(beside, "open-port beside ten units that each store 1.5 MiB"), b.opening(alone, "open-port alone")
	race(size(31, 1), ours, peer)
	b.compare(ours, peer, atMost(1.5))
}

// durablePorts times the port tools outside a hook, where each call commits and converges.
func durablePorts(b *bench) {
	rounds := size(15, 1)
	ports := apart(firstPort, rounds+1)
	peer := func(firewall lab.Firewall, name string, formats ...string) *side {
		h := b.host(lab.Options{Firewall: firewall, Bare: true})
		h.serve(ports...)
		b.expect(h, false, ports...)
		return &side{name: name, round: func(n int, timed timer) {
			for _, format := range formats {
				timed(h.stopwatch, fmt.Sprintf(format, ports[n]))
			}
			b.expect(h, true, ports[n])
		}}
	}
	ufw := peer(lab.UFW, "ufw allow", "ufw allow %d/tcp")
	firewallCmd := peer(lab.Firewalld, "firewall-cmd --add-port, runtime plus permanent",
		"firewall-cmd --add-port=%d/tcp", "firewall-cmd --permanent --add-port=%d/tcp")

	bare := b.host(lab.Options{Bare: true})
	bare.Run("nft", "add table inet floor; add set inet floor ports { type inet_service; }")
	floor := &side{name: "two durable writes and one element added, by a bare program", round: func(n int, timed timer) {
		timed(bare.stopwatch, fmt.Sprint("portfloor ", ports[n]))
		bare.Run("nft", "get", "element", "inet", "floor", "ports", fmt.Sprintf("{ %d }", ports[n]))
	}}

	sides := []*side{ufw, firewallCmd, floor}
	hosts, opens, closes := map[lab.Firewall]host{}, map[lab.Firewall]*side{}, map[lab.Firewall]*side{}
	for _, firewall := range lab.Firewalls() {
		h := b.unitHost(firewall)
		hosts[firewall] = h
		opens[firewall] = b.opening(h, fmt.Sprint("open-port, durable and enforced, on ", firewall))
		closes[firewall] = &side{name: fmt.Sprint("close-port, durable and enforced, on ", firewall), round: func(n int, timed timer) {
			timed(h.stopwatch, fmt.Sprint("close-port ", ports[n]))
		}}
		sides = append(sides, opens[firewall], closes[firewall])
	}
	race(rounds, sides...)
	for _, h := range hosts {
		b.expect(h, false, ports...)
	}

	for _, firewall := range []lab.Firewall{lab.NFTables, lab.UFW} {
		b.compare(opens[firewall], ufw, faster(30))
		b.compare(closes[firewall], ufw, faster(12))
	}
	b.compare(opens[lab.NFTables], floor, atMost(0))
	b.compare(floor, ufw, faster(0))
	b.compare(opens[lab.Firewalld], firewallCmd, faster(3))
	b.compare(closes[lab.Firewalld], firewallCmd, faster(3))
}

// hundredPorts times a whole hook, from the command that runs it until its ports are in force.
// Every round has new hosts.
func hundredPorts(b *bench) {
	n := size(100, 2)
	hook := func(n int, transactions uint32) *side {
		ports := apart(firstPort, n)
		return &side{name: fmt.Sprintf("a hook that opens %d exposed ports, on ufw", n), round: func(_ int, timed timer) {
			h := b.unitHost(lab.UFW)
			h.serve(ports...)
			h.WriteFile("/root/hook.sh", strings.Join(eachPort("open-port %d", ports), "\n"), 0o644)
			before := b.generation(h)
			timed(h.stopwatch, "portcullis hook app/0 update-status")
			if took := b.generation(h) - before; took != transactions {
				b.Fatalf("the hook took %d transactions, want %d", took, transactions)
			}
			b.expect(h, true, ports...)
		}}
	}
	// A thousand ranges get sets of their own, which are filled before the transaction that puts them in force.
	ours, tenTimes := hook(n, 1), hook(10*n, uint32(size(2, 1)))
	ufw := &side{name: fmt.Sprintf("%d calls of ufw allow", n), round: func(round int, timed timer) {
		ports := apart(firstPort, n)
		if round == 0 {
			ports = ports[:1] // One is enough to warm up and to weigh.
		}
		h := b.host(lab.Options{Firewall: lab.UFW, Bare: true})
		h.serve(ports...)
		timed(h.stopwatch, eachPort("ufw allow %d/tcp", ports)...)
		b.expect(h, true, ports...)
	}}
	race(size(3, 0), ours, tenTimes, ufw)
	b.compare(ours, ufw, faster(40))
	b.compare(tenTimes, ours, tenfold(n)...)
}

// generation returns the number of nftables transactions that the host's kernel has committed.
func (b *bench) generation(h host) (generation uint32) {
	b.must(h.Net().Do(func() error {
		conn, err := kernel.Open()
		if err != nil {
			return err
		}
		defer conn.Close()
		generation, err = conn.Generation()
		return err
	}))
	return generation
}
