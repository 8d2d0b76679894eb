//go:build integration

package bench_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"time"

	"portcullis/integration/lab"
)

// A blocklist is addresses and networks in no order. Each has a /24 to itself and
// none touch, so that a set of them has as many elements as the list has lines.
type blocklist []netip.Prefix

func newBlocklist(lines, seed int) blocklist {
	random := rand.New(rand.NewPCG(uint64(lines), uint64(seed)))
	const first, networks = 11 << 16, 100 << 16 // 11.0.0.0 to 110.255.255.0
	taken := make(map[int]bool, lines)
	list := make(blocklist, 0, lines)
	for len(list) < lines {
		n := first + random.IntN(networks)
		if taken[n] {
			continue
		}
		taken[n] = true
		last, bits := byte(1+random.IntN(200)), 32
		if len(list)%10 == 0 {
			last, bits = 64, 26
		}
		list = append(list, netip.PrefixFrom(netip.AddrFrom4([4]byte{byte(n >> 16), byte(n >> 8), byte(n), last}), bits))
	}
	return list
}

func (l blocklist) join(separator string) string {
	var text strings.Builder
	for _, prefix := range l {
		text.WriteString(strings.TrimSuffix(prefix.String(), "/32") + separator)
	}
	return text.String()
}

// put writes the list and its policy, and returns the command that loads them.
func (l blocklist) put(h host) string {
	h.WriteFile("/root/blocklist.txt", l.join("\n"), 0o644)
	h.WriteFile("/root/blocklist.yaml", "rules: [{action: deny, source-file: blocklist.txt}]\n", 0o644)
	h.Run("sync", "--file-system", "/root")
	return "portcullis firewall load host.yaml blocklist.yaml"
}

// expect probes port 80 from entries all through the list, and from just outside them.
func (l blocklist) expect(h host) {
	want := map[string]lab.Result{}
	for i := range 11 {
		entry := l[i*(len(l)-1)/10].Addr()
		want[entry.String()+" 80/tcp"], want[entry.Prev().String()+" 80/tcp"] = lab.Drop, lab.Open
	}
	h.Expect(want)
}

// webHost is a unit's host that serves port 80 to the world.
func (b *bench) webHost() host {
	h := b.unitHost(lab.NFTables)
	h.serve(80)
	h.run("open-port 80")
	return h
}

// loadBlocklist times loading a list that the host has never seen, where it has none.
func loadBlocklist(b *bench) {
	lines := size(100_000, 100)
	load := func(lines int) *side {
		h := b.webHost()
		return &side{name: fmt.Sprintf("firewall load of a blocklist of %d lines", lines), round: func(n int, timed timer) {
			list := newBlocklist(lines, n)
			timed(h.stopwatch, list.put(h))
			list.expect(h)
			h.run("portcullis firewall load host.yaml")
		}}
	}
	h := b.host(lab.Options{Bare: true})
	h.serve(80)
	nft := &side{name: "nft -f of the same set", round: func(n int, timed timer) {
		list := newBlocklist(lines, n)
		h.WriteFile("/root/blocklist.nft", `table inet blocklist {
			set listed { type ipv4_addr; flags interval; elements = { `+list.join(",\n")+` }; }
			chain input { type filter hook input priority 0; ip saddr @listed drop; }
		}
		`, 0o644)
		timed(h.stopwatch, "nft -f blocklist.nft")
		list.expect(h)
		h.run("nft delete table inet blocklist")
	}}
	ours, tenTimes := load(lines), load(10*lines)
	race(size(3, 0), ours, nft, tenTimes)
	b.compare(ours, nft, atMost(0.5), within(150))
	b.compare(tenTimes, ours, tenfold(lines)...)
}

// withBlocklist measures what a loaded list costs everything else.
func withBlocklist(b *bench) {
	lines := size(100_000, 100)
	none, bare := b.webHost(), b.host(lab.Options{Bare: true})
	bare.Run("nft", "flush", "ruleset")
	bare.serve(80)
	opens := []*side{b.opening(none, "open-port with no list")}
	hosts, names := []host{bare, none}, []string{"no table", "the firewall on and no list"}
	for _, lines := range []int{lines, 10 * lines} {
		h, list := b.webHost(), newBlocklist(lines, 0)
		h.run(list.put(h))
		list.expect(h)
		opens = append(opens, b.opening(h, fmt.Sprintf("open-port with a list of %d lines", lines)))
		hosts, names = append(hosts, h), append(names, fmt.Sprintf("a list of %d lines", lines))
	}
	race(size(41, 1), opens...)
	b.compare(opens[1], opens[0], atMost(3))
	b.compare(opens[2], opens[1], tenfold(lines)...)

	count := size(200, 5)
	var connects []*side
	for i, h := range hosts {
		h.Client.AddAddress(visitor)
		connects = append(connects, &side{name: fmt.Sprintf("%d new connections with %s", count, names[i])})
	}
	for range size(201, 1) {
		for i, s := range connects {
			s.times = append(s.times, b.connect(hosts[i], count))
		}
	}
	b.compare(connects[2], connects[0], rate(0.85))
	b.compare(connects[2], connects[1], rate(0))
	b.compare(connects[3], connects[2], tenfold(lines)[0])
}

// visitor is on no blocklist, but amid the entries, so the search for it goes deep.
const visitor = "60.60.60.250"

// connect times connections to port 80, one after another, each of which echoes a byte.
func (b *bench) connect(h host, count int) (took time.Duration) {
	from, to := &net.TCPAddr{IP: net.ParseIP(visitor)}, &net.TCPAddr{IP: net.ParseIP(h.IPv4), Port: 80}
	once := func() error {
		conn, err := net.DialTCP("tcp", from, to)
		if err != nil {
			return err
		}
		defer conn.Close()
		data := []byte{1}
		if _, err := conn.Write(data); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, data); err != nil {
			return err
		}
		return conn.SetLinger(0) // Sockets left in TIME_WAIT would use up the ports.
	}
	b.must(h.Client.Net().Do(func() (err error) {
		start := time.Now()
		for i := 0; i < count && err == nil; i++ {
			err = once()
		}
		took = time.Since(start)
		return err
	}))
	return took
}
