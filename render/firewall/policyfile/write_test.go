package policyfile_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"portcullis/render/firewall/policyfile"
	"portcullis/unitstate/policy"
)

// loadsBack returns an error unless the policy's document loads to the same statements and lists.
func loadsBack(t *testing.T, p *policy.Policy) error {
	t.Helper()
	text, err := yaml.Marshal(policyfile.NewDocument(p))
	if err != nil {
		return err
	}
	got := read(t, "", files{"p.yaml": string(text)})
	if got.err != "" {
		return fmt.Errorf("%s, in:\n%.2000s", got.err, text)
	}
	if d := policy.Diff(p, got.Policy).String(); d != "" {
		return fmt.Errorf("the policy changed:\n%s", d)
	}
	return nil
}

func pick[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "choice") }

func drawPrefixes(t *rapid.T) []netip.Prefix {
	return policy.SortPrefixes(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) netip.Prefix {
		addr := netip.MustParseAddr(pick(t, "10.1.2.3", "0.0.0.0", "fd00::", "::", "1:2:3:4:5:6:7:8"))
		return netip.PrefixFrom(addr, pick(t, addr.BitLen(), 24, 0)).Masked()
	}), 0, 3).Draw(t, "prefixes"))
}

// drawText draws what YAML might take for something else.
func drawText(t *rapid.T) string {
	return strings.TrimSpace(pick(t, "a", "a", "null", "~", "<<", "1e3", "no", "a, b: #c", "x\n- y\r\n  z", "*a", rapid.String().Draw(t, "text")))
}

func drawPolicy(t *rapid.T) *policy.Policy {
	lists := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *policy.List {
		return &policy.List{File: pick(t, "a", "a-2", "<<", "1", "/b, c.txt"), Prefixes: policy.SortPrefixes(append(drawPrefixes(t), netip.MustParsePrefix("192.0.2.0/24")))}
	}), 3, 3).Draw(t, "lists")
	hosts := func(t *rapid.T) policy.Hosts {
		return policy.Hosts{Prefixes: drawPrefixes(t), Lists: pick(t, nil, nil, lists[:1], lists[1:])}
	}
	rule := rapid.Custom(func(t *rapid.T) policy.Rule {
		rule := policy.Rule{
			Name: drawText(t), Action: pick(t, policy.Allow, policy.Deny, policy.Reject), Direction: pick(t, policy.In, policy.Out, policy.Forward),
			Source: hosts(t), Destination: hosts(t), Except: drawPrefixes(t), Protocol: pick(t, "", policy.TCP, policy.ICMP, policy.ICMPv6, "gre", "99"),
		}
		if rule.Direction != policy.Out {
			rule.Ingress = pick(t, "", "eth0", "br*", "1")
		}
		if rule.Direction != policy.In {
			rule.Egress = pick(t, "", "null")
		}
		if rule.Direction == policy.Out {
			rule.Destination.Names = pick(t, nil, []string{"any", "example.com", "null"})
		}
		if rule.Protocol.HasPorts() {
			rule.Ports = pick(t, nil, []policy.PortRange{{From: 1, To: 9}, {From: 80, To: 80}})
		} else if rule.Protocol == policy.ICMPv6 {
			rule.ICMPTypes = pick(t, nil, []policy.ICMPType{"130", policy.EchoRequest})
		}
		return rule
	})
	services := []policy.Service{{Protocol: policy.DCCP, Ports: policy.PortRange{From: 1, To: 2}}, {Ports: policy.PortRange{From: 47, To: 47}}, {Protocol: "99"}, {Protocol: policy.ICMP}}
	return &policy.Policy{
		DenyIn: pick(t, false, true), DenyOut: pick(t, false, true), Ports: pick(t, nil, services),
		Trusted:      policy.Hosts{Prefixes: drawPrefixes(t), Spaces: pick(t, nil, []string{"inner"})},
		Rules:        slices.DeleteFunc(rapid.SliceOfN(rule, 0, 5).Draw(t, "rules"), func(r policy.Rule) bool { return r.Check() != nil }),
		ZonePolicies: pick(t, nil, []policy.ZonePolicy{{Name: "p", Target: "DROP", Ingress: "ANY", Egress: "dmz", Ports: services[:1]}}),
	}
}

func TestAShownPolicyLoadsBackTheSame(t *testing.T) {
	t.Parallel()
	options := []cmp.Option{cmpopts.IgnoreTypes(policy.Origin{}), cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Prefix{})}
	for seed := range 300 {
		p := rapid.Custom(drawPolicy).Example(seed)
		text, err := yaml.Marshal(policyfile.NewDocument(p))
		if err != nil {
			t.Fatal(err)
		}
		got := read(t, "", files{"p.yaml": string(text)})
		if diff := cmp.Diff(p, got.Policy, options...); diff != "" || len(got.Lists()) != len(p.Lists()) {
			t.Fatalf("seed %d: %s\n%s\nin:\n%s", seed, got.err, diff, text)
		}
	}
}

func TestAShownPolicyHoldsItsLongLists(t *testing.T) {
	t.Parallel()
	p := read(t, "", files{
		"p.yaml":   "rules: [{action: deny, source-file: list.txt}, {action: reject, direction: out, destination-file: list.txt}]",
		"list.txt": addresses(100_000),
	}).Policy
	if err := loadsBack(t, p); err != nil {
		t.Error(err)
	}
}
