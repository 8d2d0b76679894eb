package remote_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"portcullis/hooks/remote"
)

// What "juju show-unit --format json" prints of a unit comes back as it was.
func FuzzShownUnitComesBack(f *testing.F) {
	f.Add("<<", "~", uint16(0), []byte{10, 0, 0, 1})
	f.Add("cert", "-----BEGIN\r\n\t x: y #\n", uint16(12), netip.MustParseAddr("fd00::1").AsSlice())
	f.Add("007", "1e3", uint16(1), netip.MustParseAddr("::ffff:10.0.0.1").AsSlice())
	f.Fuzz(func(t *testing.T, key, value string, number uint16, rawAddress []byte) {
		address, isAddress := netip.AddrFromSlice(rawAddress)
		isSource := slices.Contains([]string{"egress-subnets", "ingress-address", "private-address"}, key)
		unprintable := func(r rune) bool { return r > '~' && !unicode.IsPrint(r) } // YAML takes some only as escapes
		if !isAddress || isSource || value == "" || len(key) > 150 || !utf8.ValidString(key) || !utf8.ValidString(value) || strings.ContainsFunc(key+value, unprintable) {
			return
		}
		unit := fmt.Sprint("keystone/", number)
		appData, _ := json.Marshal(map[string]string{key: value})
		unitData, _ := json.Marshal(map[string]string{key: value, "ingress-address": address.String()})
		text := fmt.Sprintf(`{"web/0":{"relation-info":[{"endpoint":"other"},
			{"endpoint":"id","application-data":%s,"related-units":{%q:{"in-scope":true,"data":%s}}}]}}`, appData, unit, unitData)

		found, _, err := remote.Parse("f", []byte(text), "id")
		if err != nil || len(found) != 1 {
			t.Fatalf("%s reads as %+v, %v", text, found, err)
		}
		address = address.Unmap()
		got, sources := found[0].Units[unit], []string{netip.PrefixFrom(address, address.BitLen()).String()}
		if found[0].Application != "keystone" || found[0].Data[key] != value || got.Data[key] != value || !slices.Equal(got.Sources, sources) {
			t.Errorf("%s reads as %+v", text, found)
		}
	})
}
