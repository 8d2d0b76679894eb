package firewalld

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
	"github.com/google/go-cmp/cmp"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/policy"
)

func prefixes(texts ...string) []netip.Prefix {
	var all []netip.Prefix
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func TestUnitRules(t *testing.T) {
	world := prefixes("0.0.0.0/0", "::/0")
	tcp := func(from, to uint16, sources []netip.Prefix) policy.UnitRange {
		return policy.UnitRange{Service: policy.Service{Protocol: policy.TCP, Ports: policy.PortRange{From: from, To: to}}, Sources: sources}
	}
	got := ruleTexts(unitRules(policy.CompileUnits(policy.Units{Exposed: []policy.UnitRange{
		tcp(80, 80, world), tcp(81, 90, world), tcp(443, 443, prefixes("0.0.0.0/0", "fd00::/8")),
		{Service: policy.Service{Protocol: policy.ICMP}, Sources: prefixes("10.0.0.0/8")},
	}})))
	want := []string{
		`rule family="ipv4" port port="443" protocol="tcp" accept`,
		`rule family="ipv4" source address="10.0.0.0/8" icmp-type name="echo-request" accept`,
		`rule family="ipv6" source address="fd00::/8" port port="443" protocol="tcp" accept`,
		`rule port port="80-90" protocol="tcp" accept`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func listRule(size int, ingress string) policy.Rule {
	rule := policy.Rule{Action: policy.Allow, Direction: policy.Forward, Ingress: ingress, Egress: "dmz"}
	for i := range size {
		rule.Source.Prefixes = append(rule.Source.Prefixes, netip.MustParsePrefix(fmt.Sprintf("10.%d.%d.1/32", i>>8, i&0xff)))
	}
	return rule
}

func arranged(t *testing.T, have layout, rules ...policy.Rule) layout {
	t.Helper()
	a, err := translate(backend.Policy{Written: &policy.Policy{Rules: rules}})
	if err != nil {
		t.Fatal(err)
	}
	return arrange(a, nil, nil, have, have)
}

// Refilling an ipset, or moving a policy to other zones, would drop allowed packets for a moment.
func TestWhatIsInForceKeepsItsPlace(t *testing.T) {
	first := arranged(t, newLayout(), listRule(20, "public"), listRule(21, "work"))
	second := arranged(t, first, listRule(22, "home"), listRule(21, "work"))
	if len(first.ipsets) != len(second.ipsets) || len(first.policies) != len(second.policies) {
		t.Errorf("the change needs a reload: %v, then %v", first, second)
	}
	for name, was := range first.ipsets {
		if now := second.ipsets[name]; was != nil && now != nil && !slices.Equal(was, now) || len(was) == 21 && now == nil {
			t.Errorf("ipset %s went from %d entries to %d", name, len(was), len(now))
		}
	}
	for name, was := range first.policies {
		if now := second.policies[name]; len(was.rules) > 0 && len(now.rules) > 0 && !was.equal(now) || len(name) > 18 {
			t.Errorf("policy %s went from %v to %v", name, was, now)
		}
	}
	if diff := cmp.Diff(second, arranged(t, second, listRule(21, "work"), listRule(22, "home")), cmp.AllowUnexported(layout{}, content{})); diff != "" {
		t.Errorf("the same rules again:\n%s", diff)
	}
}

func TestTooManyAllowsAreRefusedButNotDenies(t *testing.T) {
	p := &policy.Policy{}
	for i := range uint16(maxRules + 1) {
		rule := listRule(1, "public")
		rule.Protocol, rule.Ports = policy.TCP, []policy.PortRange{{From: 2*i + 1, To: 2*i + 1}}
		p.Rules = append(p.Rules, rule)
	}
	if _, err := translate(backend.Policy{Written: p}); err == nil || !strings.Contains(err.Error(), "more than 2000 rules") {
		t.Errorf("got %v", err)
	}
	p.Rules[0].Action = policy.Deny
	if _, err := translate(backend.Policy{Written: p}); err != nil {
		t.Error(err)
	}
}

func TestLostSettingsKeepTheirTypesAndOrder(t *testing.T) {
	ports := dbus.MakeVariantWithSignature([][]any{{"90", "tcp"}, {"80", "tcp"}}, dbus.SignatureOf([]port{}))
	was := settings{keyPorts: ports, "masquerade": dbus.MakeVariant(true), keyTarget: dbus.MakeVariant("DROP")}
	now := settings{"services": dbus.MakeVariant([]string{"ssh"}), "masquerade": dbus.MakeVariant(false)}
	var got []string
	for _, update := range lostSettings(optionsOf(was), optionsOf(now), optionsOf(now)) {
		for key, variant := range update {
			got = append(got, fmt.Sprintf("%s %s %v", key, variant.Signature(), variant.Value()))
		}
	}
	want := []string{"masquerade b true", "services as []", "ports a(ss) [{90 tcp}]", "ports a(ss) [{90 tcp} {80 tcp}]"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMergeKeepsWhatWasSetAfterAReload(t *testing.T) {
	was := []string{"kept", "added before", "dropped after", "added twice"}
	base := []string{"kept", "dropped before", "dropped after"}
	now := []string{"kept", "dropped before", "added after", "added twice"}
	want := []string{"kept", "added before", "added twice", "added after"}
	if diff := cmp.Diff(want, merge(was, base, now)); diff != "" {
		t.Error(diff)
	}
	if got := merge(was, base, was); !slices.Equal(got, was) {
		t.Errorf("with no reload made: %q", got)
	}
}
