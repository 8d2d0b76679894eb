package ufw

import (
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"portcullis/render/firewall/lockout"
	"portcullis/unitstate/policy"
)

// A rule comes back from the line with which ufw records it.
func FuzzRecordedRuleComesBack(f *testing.F) {
	f.Add(byte(0), []byte{10, 1, 0, 0}, byte(16), uint16(22), uint16(22), "eth0", "mine")
	f.Add(byte(255), netip.MustParseAddr("fd00::").AsSlice(), byte(64), uint16(80), uint16(90), "br_in", "")
	f.Fuzz(func(t *testing.T, form byte, rawAddress []byte, bits byte, from, to uint16, link, comment string) {
		address, _ := netip.AddrFromSlice(rawAddress)
		source := netip.PrefixFrom(address.Unmap(), int(bits)).Masked()
		if !source.IsValid() || from == 0 || from > to || link == "" || strings.ContainsFunc(link, func(r rune) bool { return r == '!' || unicode.IsSpace(r) }) {
			return
		}
		want := lockout.Rule{
			Allows: form%4 < 2, Direction: policy.In, Ingress: link, Protocol: policy.TCP, Ports: []policy.PortRange{{From: 7, To: 7}, {From: from, To: to}},
			Source: source, Destination: netip.PrefixFrom(source.Addr(), 0).Masked(),
		}
		action, sides, apps := []string{"allow", "limit_log", "deny_log-all", "reject"}[form%4], "in_"+link, ""
		switch form / 4 % 3 {
		case 1:
			want.Direction, want.Ingress, want.Egress, sides = policy.Out, "", link, "out_"+link
		case 2:
			want.Direction, want.Egress, action, sides = policy.Forward, "eth9", "route:"+action, sides+"!out_eth9"
		}
		if form >= 128 {
			apps = "Apache%20Full - "
		}
		line := fmt.Sprintf("### tuple ### %s tcp 7,%d:%d %s any %s %s%s comment=%x\n", action, from, to, want.Destination, source, apps, sides, comment)
		got, ok := parseRule(line)
		if got.Text = ""; !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads as %+v, want %+v", line, got, want)
		}
	})
}

// Every bit that another's rule sets or tests is found in the listing of iptables, and none of our own rule's.
func FuzzListedMarkIsFound(f *testing.F) {
	f.Add(uint32(0x1000), uint32(0xf000), "kube")
	f.Add(uint32(1), uint32(math.MaxUint32), "x")
	f.Fuzz(func(t *testing.T, value, mask uint32, note string) {
		if strings.Contains(note, "\n") || strings.Contains(note, comment) {
			return
		}
		ours := fmt.Sprintf("-A INPUT -m mark --mark 0xffffffff -m comment --comment %s -j ACCEPT\n", comment)
		want := value | mask
		if mask == math.MaxUint32 {
			want = value
		}
		for _, form := range []string{"-m mark --mark", "-m connmark ! --mark", "-j MARK --set-xmark", "-j TPROXY --on-port 1 --tproxy-mark"} {
			rule := fmt.Sprintf("%s %#x/%#x\n", form, value, mask)
			if got := marksInListing(ours + "-A INPUT " + rule); got != want {
				t.Errorf("%q uses %#x, want %#x", rule, got, want)
			}
			noted := fmt.Sprintf("-A INPUT -m comment --comment %q %s", note, rule)
			if got := marksInListing(noted); got&want != want {
				t.Errorf("%q uses %#x, want at least %#x", noted, got, want)
			}
		}
	})
}
