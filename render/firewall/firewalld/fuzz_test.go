package firewalld

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"portcullis/render/firewall/lockout"
	"portcullis/unitstate/policy"
)

// A rich rule comes back from the text that firewalld gives for it, whatever the prefix of its log says.
func FuzzRichRuleComesBack(f *testing.F) {
	f.Add([]byte{10, 1, 0, 0}, byte(16), uint16(22), uint16(22), "ssh: ", byte(0))
	f.Add([]byte{10, 1, 0, 0}, byte(16), uint16(22), uint16(22), "do not accept ", byte(1))
	f.Add(netip.MustParseAddr("fd00::").AsSlice(), byte(64), uint16(80), uint16(90), "over the limit of drop ", byte(0))
	f.Fuzz(func(t *testing.T, rawAddress []byte, bits byte, from, to uint16, prefix string, action byte) {
		address, _ := netip.AddrFromSlice(rawAddress)
		source := netip.PrefixFrom(address.Unmap(), int(bits)).Masked()
		if !source.IsValid() || from == 0 || from > to || strings.Contains(prefix, `"`) {
			return
		}
		family := "ipv6"
		if source.Addr().Is4() {
			family = "ipv4"
		}
		text := fmt.Sprintf(`rule family="%s" source address="%s" port port="%d-%d" protocol="tcp" log prefix="%s" level="info" limit value="1/m" %s`,
			family, source, from, to, prefix, []string{"accept", "drop", `reject type="tcp-reset"`}[action%3])
		want := []lockout.Rule{{Text: text, Allows: action%3 == 0, Direction: policy.In, Source: source, Protocol: policy.TCP, Ports: []policy.PortRange{{From: from, To: to}}}}
		if got := parseRichRule(text, nil); !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %+v", text, got)
		}
	})
}
