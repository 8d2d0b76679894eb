package rulespec

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"go4.org/netipx"

	"portcullis/unitstate/policy"
)

// The same networks give the same list in each form that a publisher serves. Each five bytes are a network.
func FuzzListInEveryForm(f *testing.F) {
	f.Add([]byte{10, 0, 0, 1, 32, 192, 0, 2, 0, 24}, false, "SBL123")
	f.Add([]byte{0x20, 1, 0xd, 0xb8, 128, 0xfd, 0, 0, 0, 8}, true, "10.9.9.9, {x}; y")
	f.Fuzz(func(t *testing.T, raw []byte, isIPv6 bool, comment string) {
		if len(raw) < 5 || strings.Contains(comment, "\n") {
			return
		}
		var networks []netip.Prefix
		for ; len(raw) >= 5; raw = raw[5:] {
			address := netip.AddrFrom4([4]byte(raw))
			if isIPv6 {
				address = netip.AddrFrom16([16]byte{raw[0], raw[1], raw[2], 15: raw[3]})
			}
			networks = append(networks, netip.PrefixFrom(address, int(raw[4])%(address.BitLen()+1)).Masked())
		}
		// The last address of ::/80 is ::ffff:255.255.255.255, which stands for an IPv4 one. Such a range is refused.
		endsInIPv4 := slices.ContainsFunc(networks, func(n netip.Prefix) bool { return netipx.PrefixLastIP(n).Is4In6() })
		// The operands are the CIDR, its first address, its last, and the comment.
		for _, form := range []struct{ header, row string }{
			{"", "%[1]s"}, {"# list\n", " %[1]s # %[4]s"}, {"; list\n", "%[1]s ; %[4]s"}, {"", "%[2]s - %[3]s"}, {"", `{"cidr":"%[1]s"}`},
			{"network,country\n", `"%[1]s",XX`}, {"Start\tEnd\tAttacks\n", "%[2]s\t%[3]s\t7"}, {"", "%[2]s,%[3]s"}, {"first;last\n", "%[2]s;%[3]s"},
		} {
			text := []byte(form.header)
			for _, network := range networks {
				text = fmt.Appendf(text, form.row+"\n", network, network.Addr(), netipx.PrefixLastIP(network), comment)
			}
			got, err := new(listParser).parse(string(text), len(networks))
			if endsInIPv4 && strings.Contains(form.row, "%[3]s") {
				if err == nil && !strings.Contains(form.row, ";") { // After a semicolon, what ends no range is a comment.
					t.Errorf("%q has a range from IPv6 to IPv4, and reads as %v", text, got)
				}
			} else if err != nil || !slices.Equal(covered(got), covered(networks)) {
				t.Errorf("%q reads as %v, %v", text, got, err)
			}
		}
	})
}

// A list in the first release's format, one address or CIDR to a line with comments after "#" or ";", means what it did.
func FuzzPlainListKeepsItsMeaning(f *testing.F) {
	for _, seed := range []string{"192.0.2.0;192.0.2.255\n", "\f\t10.0.0.0/8\t;a,b\n;{\n::1 # 10.0.0.1", "\ufeff10.0.0.1\t\u00a0\n10.0.0.2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want []netip.Prefix
		for line := range strings.Lines(text) {
			line, _, _ = strings.Cut(strings.ReplaceAll(line, ";", "#"), "#")
			if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" {
				continue
			}
			prefix, err := policy.ParsePrefix(line)
			if err != nil {
				return
			}
			want = append(want, prefix)
		}
		if got, err := new(listParser).parse(text, len(text)); len(want) > 0 && (err != nil || !slices.Equal(covered(got), covered(want))) {
			t.Errorf("%q reads as %v, %v; want %v", text, got, err, want)
		}
	})
}

func covered(prefixes []netip.Prefix) []netipx.IPRange {
	var builder netipx.IPSetBuilder
	for _, prefix := range prefixes {
		builder.AddPrefix(prefix)
	}
	set, _ := builder.IPSet() // a bad prefix shows as a difference
	return set.Ranges()
}
