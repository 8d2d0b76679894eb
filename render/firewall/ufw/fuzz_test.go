package ufw

import (
	"fmt"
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
