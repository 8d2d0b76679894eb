//go:build integration

package bench_test

import (
	"fmt"
	"strings"

	"portcullis/integration/lab"
)

// closeExposed times a hook that closes many ports, from the command that runs it until they are shut.
func closeExposed(b *bench) {
	ports := apart(firstPort, size(100, 2))
	closing := func(cidrs int) *side {
		h, sources := b.unitHost(lab.NFTables), newBlocklist(cidrs, 0)
		h.serve(ports...)
		h.Run("portcullis", "expose", "app", "--to-cidrs", sources.cidrs())
		expect := func(result lab.Result) {
			first, last := sources[0].Addr(), sources[cidrs-1].Addr()
			h.Expect(map[string]lab.Result{
				fmt.Sprint(first, " ", tcp(ports[0])): result, fmt.Sprint(last, " ", tcp(ports[len(ports)-1])): result,
				fmt.Sprint(last.Prev(), " ", tcp(ports[0])): lab.Drop,
			})
		}
		const hook = "portcullis hook app/0 update-status"
		return &side{name: fmt.Sprintf("a hook that closes %d ports exposed to %d CIDRs", len(ports), cidrs), round: func(_ int, timed timer) {
			h.WriteFile("/root/hook.sh", strings.Join(eachPort("open-port %d", ports), "\n"), 0o644)
			h.run(hook)
			expect(lab.Open)
			h.WriteFile("/root/hook.sh", strings.Join(eachPort("close-port %d", ports), "\n"), 0o644)
			timed(h.stopwatch, hook)
			expect(lab.Drop)
		}}
	}
	scattered, one := closing(size(200, 20)), closing(1)
	race(size(5, 0), scattered, one)
	b.compare(scattered, one, atMost(2))
}

func (l blocklist) cidrs() string {
	texts := make([]string, len(l))
	for i, prefix := range l {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}

// A listedRule denies port 80 between scattered sources and destinations that no other rule has.
type listedRule struct{ sources, destinations blocklist }

func newListedRules(count, seed int) []listedRule {
	const each = 3
	addresses, rules := newBlocklist(2*each*count, seed), make([]listedRule, count)
	for i := range rules {
		own := addresses[2*each*i:]
		rules[i] = listedRule{own[:each], own[each : 2*each]}
	}
	return rules
}

// spellRules gives each rule to a format that takes its sources and its destinations.
func spellRules(rules []listedRule, format string) string {
	var text strings.Builder
	for _, rule := range rules {
		fmt.Fprintf(&text, format, rule.sources.cidrs(), rule.destinations.cidrs())
	}
	return text.String()
}

// expectRules probes from one rule's sources to its own destinations, and to those of other rules.
func (b *bench) expectRules(h host, rules []listedRule) {
	b.Helper()
	from := rules[len(rules)/2].sources[2].Addr().String()
	for _, i := range []int{0, len(rules) / 2, len(rules) - 1} {
		to, want := rules[i].destinations[1].Addr().String(), lab.Open
		if i == len(rules)/2 {
			want = lab.Drop
		}
		h.AddAddress(to)
		h.Client.Run("ip", "route", "replace", to, "via", h.IPv4)
		if got := h.Client.Probe(from, to, "80/tcp"); got != want {
			b.Fatalf("from %s to %s: %s, want %s", from, to, got, want)
		}
	}
}

// loadRules times loading rules that the host has never seen, where it has none, and then an idle sync.
func loadRules(b *bench) {
	count := size(2500, 100)
	sides := func(count int) (load, sync *side) {
		h := b.webHost()
		load = &side{name: fmt.Sprintf("firewall load of %d rules with their own lists", count), round: func(n int, timed timer) {
			rules := newListedRules(count, n)
			h.run("portcullis firewall load host.yaml")
			h.WriteFile("/root/rules.yaml", "rules:\n"+spellRules(rules, "- {action: deny, source: [%s], destination: [%s], protocol: tcp, port: 80}\n"), 0o644)
			h.Run("sync", "--file-system", "/root")
			timed(h.stopwatch, "portcullis firewall load host.yaml rules.yaml")
			b.expectRules(h, rules)
		}}
		return load, &side{name: fmt.Sprintf("idle sync of %d rules with their own lists", count), round: func(_ int, timed timer) {
			before := b.generation(h)
			if timed(h.stopwatch, "portcullis sync"); b.generation(h) != before {
				b.Fatal("an idle sync changed the ruleset")
			}
		}}
	}
	h := b.host(lab.Options{Bare: true})
	h.serve(80)
	nft := &side{name: "nft -f of the same rules", round: func(n int, timed timer) {
		rules := newListedRules(count, n)
		h.WriteFile("/root/rules.nft", "table inet rules {\nchain input {\ntype filter hook input priority 0\n"+
			spellRules(rules, "ip saddr {%s} ip daddr {%s} tcp dport 80 drop\n")+"}\n}\n", 0o644)
		timed(h.stopwatch, "nft -f rules.nft")
		b.expectRules(h, rules)
		h.run("nft delete table inet rules")
	}}
	load, sync := sides(count)
	loadTenth, syncTenth := sides(count / 10)
	race(size(5, 0), load, sync, loadTenth, syncTenth, nft)
	b.compare(load, loadTenth, atMost(14))
	b.compare(sync, syncTenth, atMost(14))
	b.compare(load, nft, atMost(1))
}
