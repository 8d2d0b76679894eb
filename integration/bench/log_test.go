//go:build integration

package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"portcullis/integration/lab"
	"portcullis/render/firewall/nftables"
)

// expectLogged requires the log to have so many entries that hold some text.
func (b *bench) expectLogged(h host, text string, want int) {
	b.Helper()
	if got := strings.Count(h.Run("portcullis", "firewall", "log"), text); got != want {
		b.Fatalf("the log has %d entries with %q, want %d", got, text, want)
	}
}

// withLog measures new connections beside a full log, and those that audit mode logs one by one.
func withLog(b *bench) {
	bare, enforcing, auditing := b.host(lab.Options{Bare: true}), b.webHost(), b.webHost()
	bare.Run("nft", "flush", "ruleset")
	bare.serve(80)
	auditing.Sh("portcullis firewall enable --audit; portcullis unexpose app")
	others := size(nftables.LogSize-1, 10)
	enforcing.Flood(9, others+1)
	auditing.Flood(9, others)

	count, hosts := size(200, 5), []host{bare, enforcing, auditing}
	var sides []*side
	for i, name := range []string{"with no table", "with the log full", "that audit mode logs"} {
		hosts[i].Client.AddAddress(visitor)
		sides = append(sides, &side{name: fmt.Sprintf("%d new connections %s", count, name)})
	}
	for range size(201, 1) {
		for i, s := range sides {
			s.times = append(s.times, b.connect(hosts[i], count))
		}
	}
	b.expectLogged(enforcing, " 9/udp ", others+1)
	b.expectLogged(auditing, visitor, 1)
	b.compare(sides[1], sides[0], rate(0.85))
	b.compare(sides[2], sides[0], rate(0.85))
}

// underFlood measures what the kernel keeps of refused packets, each from another source.
func underFlood(b *bench) {
	flood := func(sources int) *side {
		h := b.webHost()
		before, start := b.kernelKiB(), time.Now()
		h.Flood(9, sources)
		s := &side{name: fmt.Sprintf("a flood from %d sources, and the kernel's growth", sources), times: []time.Duration{time.Since(start)}}
		s.peakKiB = max(b.kernelKiB()-before, 1)
		b.expectLogged(h, " 9/udp ", min(sources, nftables.LogSize))
		b.expect(h, true, 80)
		if tracked := h.Run("conntrack", "--dump", "--proto", "udp"); tracked != "" {
			b.Fatalf("refused packets are tracked:\n%.500s", tracked)
		}
		return s
	}
	sources := size(1_000_000, 1000)
	tenth := flood(sources / 10)
	b.compare(flood(sources), tenth, within(16))
}

// kernelKiB returns the memory that the kernel of the whole machine holds for its own objects.
func (b *bench) kernelKiB() (total int) {
	for line := range strings.Lines(procFile(b.T, "meminfo")) {
		var name string
		var kib int
		if _, err := fmt.Sscan(line, &name, &kib); err == nil && slices.Contains([]string{"SUnreclaim:", "Percpu:", "VmallocUsed:"}, name) {
			total += kib
		}
	}
	return total
}
