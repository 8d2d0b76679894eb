package policy_test

import (
	"testing"

	"portcullis/unitstate/policy"
)

// checkParser wants each text read as its value, or refused if that is empty.
func checkParser[T any](t *testing.T, parse func(string) (T, error), show func(T) string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got, err := parse(text); (err != nil) != (want == "") || err == nil && show(got) != want {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestParsers(t *testing.T) {
	t.Parallel()
	checkParser(t, policy.ParsePrefix, policy.FormatPrefix, map[string]string{
		"10.2.3.4/8": "10.0.0.0/8", "10.0.0.1/32": "10.0.0.1", "FD00::5/32": "fd00::/32",
		"::ffff:10.0.0.1": "10.0.0.1", "::ffff:10.1.2.3/104": "10.0.0.0/8",
		"": "", "10.0.0.1/33": "", "10.0.0": "", "010.0.0.1": "", "fe80::1%eth0": "",
	})
	checkParser(t, policy.ParseService, policy.Service.String, map[string]string{
		"80/TCP": "80/tcp", "080": "80", "1 - 65535/sctp": "1-65535/sctp", "90-90/udp": "90/udp", "ICMP": "icmp",
		"VRRP": "vrrp", "47": "47", "0/47": "gre", "/50": "esp", "0/099": "0/99", "80/6": "80/tcp", "80/dccp": "80/dccp", "ipip": "ipencap",
		"0": "", "65536": "", "90-80": "", "80-": "", "+80": "", "80/icmp": "", "80/gre": "", "tcp": "", "0/tcp": "", "any": "", "0/0": "", "80/": "", "http": "",
	})
	checkParser(t, policy.ParseName, func(name string) string { return name }, map[string]string{
		"Example.COM.": "example.com", "_ldap.1st.example": "_ldap.1st.example", "localhost": "localhost",
		"": "", "10.0.0.256": "", "10.0.0.1-9": "", "*.example.com": "", "a..b": "", "-a.b": "", "a b": "", "a/b": "", "bücher.example": "",
	})
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"10.0.0.1/8", "::ffff:1.2.3.4/97", "80-90/tcp", "icmp", "example.com."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if prefix, err := policy.ParsePrefix(text); err == nil && must(policy.ParsePrefix(policy.FormatPrefix(prefix))) != prefix {
			t.Errorf("prefix %v does not read back", prefix)
		}
		if service, err := policy.ParseService(text); err == nil && must(policy.ParseService(service.String())) != service {
			t.Errorf("service %v does not read back", service)
		}
		if name, err := policy.ParseName(text); err == nil && must(policy.ParseName(name)) != name {
			t.Errorf("name %q does not read back", name)
		}
	})
}
