package firewall

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"portcullis/render/firewall/nftables"
)

// WriteMetrics writes the status in Prometheus's text format.
func (s Status) WriteMetrics(w io.Writer) {
	const prefix = "portcullis_firewall_"
	describe := func(name, kind, help string) {
		fmt.Fprintf(w, "# HELP %s%s %s\n# TYPE %[1]s%[2]s %[4]s\n", prefix, name, help, kind)
	}
	gauge := func(name, help string, value int) {
		describe(name, "gauge", help)
		fmt.Fprintf(w, "%s%s %d\n", prefix, name, value)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	counters := func(name, help string, all []nftables.Counter) {
		describe(name, "counter", help)
		for _, c := range all {
			var rule string
			if c.Rule != "" {
				rule = `rule="` + escape.Replace(c.Rule) + `",`
			}
			fmt.Fprintf(w, "%s%s{direction=%q,%sverdict=%q} %d\n", prefix, name, c.Direction, rule, c.Verdict, c.Packets)
		}
	}

	describe("mode", "gauge", "1 for the firewall's mode, and 0 for the others.")
	for _, mode := range []Mode{"", Audit, Enforce} {
		fmt.Fprintf(w, "%smode{mode=%q} %d\n", prefix, cmp.Or(mode, "off"), oneIf(s.Mode == mode))
	}
	gauge("in_sync", "1 if there is neither drift nor a problem.", oneIf(s.InSync))
	gauge("drift", "Changes that sync would make.", len(s.Drift))
	gauge("unconfirmed", "1 if a change will be undone unless it is confirmed.", oneIf(s.Unconfirmed != ""))
	gauge("uncounted_rules", "Named rules past the most whose packets are counted.", s.UncountedRules)
	counters("packets_total", "Packets by verdict, which audit mode does not carry out.", s.Counters)
	counters("rule_packets_total", "Packets that matched a named rule and got its verdict.", s.RuleCounters)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
