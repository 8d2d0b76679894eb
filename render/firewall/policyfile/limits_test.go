package policyfile_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"portcullis/unitstate/policy"
)

func addresses(count int) string {
	var text []byte
	for i := range count {
		n := uint32(i) * 2654435761 // in no order
		text = append(netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}).AppendTo(text), '\n')
	}
	return string(text)
}

func TestAMillionAddressesAndTenThousandRulesLoad(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	text.WriteString("rules:\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "- {action: deny, source-file: list.txt, protocol: tcp, port: %d}\n", 2*i+1)
	}
	got := read(t, "", files{"p.yaml": text.String(), "list.txt": addresses(1_000_000)})
	got.wantVerdicts(t, map[string]string{
		"in 158.55.121.177 19999/tcp": "deny deny in from file list.txt protocol tcp port 19999",
		"in 158.55.121.177 19998/tcp": "unmanaged",
	})
	if denies := policy.Compile(got.Policy, policy.Bindings{}).In.Deny; len(denies) != 1 || len(denies[0].Ports) != 10_000 {
		t.Errorf("the list is in %d matches, not one", len(denies))
	}
}

func TestRefusalsPastTheLimits(t *testing.T) {
	t.Parallel()
	var names strings.Builder
	for i := range policy.MaxNames + 1 {
		fmt.Fprintf(&names, "host%d.test,", i)
	}
	for want, content := range map[string]files{
		"p.yaml:20002: the list has 20001 entries, over the limit of 20000": {"p.yaml": "rules:\n" + strings.Repeat("- action: deny\n", policy.MaxRules+1)},
		"p.yaml: the policy has 1001 DNS names, over the limit of 1000":     {"p.yaml": "rules: [{action: deny, direction: out, destination: [" + names.String() + "]}]"},
		"p.yaml: the file holds far more than the limits of 20000 rules":    {"p.yaml": "rules:\n" + strings.Repeat("- action: deny\n", 1_000_000)},
		"p.yaml: the file holds far more than the limits":                   {"p.yaml": "trusted: [" + strings.Repeat("a,", 3_000_000) + "]"},
		"p.yaml: the file is over the limit of 128 MiB":                     {"p.yaml": strings.Repeat("#", 128<<20+1)},
		"list.txt:2000001: the policy's lists pass the limit of 2000000": {
			"p.yaml": "rules: [{action: deny, source-file: list.txt}]", "list.txt": strings.Repeat("::1\n", policy.MaxAddresses+1),
		},
	} {
		if got := read(t, "", content); !strings.HasPrefix(got.err, want) {
			t.Errorf("got %.200q, want %q", got.err, want)
		}
	}
}

// BenchmarkBlocklist is the work of "firewall load" that is neither the disk's nor the kernel's.
func BenchmarkBlocklist(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			content := files{"p.yaml": "rules: [{action: deny, source-file: list.txt}]", "list.txt": addresses(count)}
			b.ReportAllocs()
			for b.Loop() {
				stored, err := policy.Decode(policy.Encode(read(b, "", content).Policy))
				if err != nil {
					b.Fatal(err)
				}
				policy.Compile(stored, policy.Bindings{})
			}
		})
	}
}
