package nftables

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/nftables/expr"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

func addresses(texts ...string) []netipx.IPRange {
	var ranges []netipx.IPRange
	for _, text := range texts {
		ranges = append(ranges, netipx.RangeOfPrefix(netip.MustParsePrefix(text)))
	}
	return ranges
}

func TestSetsReadBackAsTheyWereWritten(t *testing.T) {
	v4, v6 := addresses("0.0.0.0/8", "1.0.0.0/8", "10.0.0.255/32", "240.0.0.0/4"), addresses("::/1", "fd00::ffff/128", "ff00::/8")
	ports := []policy.PortRange{{From: 0, To: 0}, {From: 1, To: 255}, {From: 256, To: 256}, {From: 65535, To: 65535}}
	for _, s := range []set{
		addressSet("4", policy.IPv4, v4), addressSet("6", policy.IPv6, v6), addressSet("all", policy.IPv6, addresses("::/0")),
		portSet("ports", ports), portSet("none", nil),
		boxSet("b4", policy.IPv4, []policy.Box{{Addresses: v4[0], Ports: ports[1]}, {Addresses: v4[3], Ports: ports[3]}}),
		boxSet("b6", policy.IPv6, []policy.Box{{Addresses: v6[1], Ports: ports[2]}}),
	} {
		var elements []kernel.Element
		for e := range s.elements(s.all) {
			elements = append(elements, kernel.Element{Key: bytes.Clone(e.Key), KeyEnd: bytes.Clone(e.KeyEnd), Stop: e.Stop})
		}
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(elements), func(i, j int) { elements[i], elements[j] = elements[j], elements[i] })
		if missing, excess := s.difference(s.decode(elements)); len(missing)+len(excess) > 0 {
			t.Errorf("set %s: missing %v, excess %v", s.name, missing, excess)
		}
	}
}

// Other versions of nft compile the boot file to other code, which is not drift.
func TestRulesAreComparedByMeaning(t *testing.T) {
	one, two := addresses("10.0.0.1/32")[0], addresses("10.0.0.2/32")[0]
	pair := join(source(policy.IPv4).isAddress(one), destination(policy.IPv4).isAddress(two))
	both := &expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: 12, Len: 8}
	are := func(last byte) expr.Any {
		return &expr.Cmp{Register: register, Data: []byte{10, 0, 0, 1, 10, 0, 0, last}}
	}
	port, lowPort := destinationPort(policy.TCP), destinationPort(policy.TCP).isPort(policy.PortRange{From: 1, To: 9})
	loadPort := &expr.Payload{DestRegister: register, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2}
	inRange := func(op expr.CmpOp) expr.Any {
		return &expr.Range{Op: op, Register: register, FromData: []byte{0, 1}, ToData: []byte{0, 9}}
	}
	compiled := func(expressions ...expr.Any) (code kernel.Attrs) {
		for _, e := range expressions {
			encoded, err := expr.Marshal(unix.NFPROTO_INET, e)
			if err != nil {
				t.Fatal(err)
			}
			code = code.WithNested(unix.NFTA_LIST_ELEM, encoded)
		}
		return code
	}
	for name, c := range map[string]struct {
		want term
		have kernel.Attrs
		same bool
	}{
		"merged loads":    {pair, compiled(both, are(2)), true},
		"another address": {pair, compiled(both, are(3)), false},
		"a range":         {lowPort, compiled(loadPort, inRange(expr.CmpOpEq)), true},
		"outside a range": {lowPort, compiled(loadPort, inRange(expr.CmpOpNeq)), false},
		"a used counter":  {count(), compiled(&expr.Counter{Packets: 7}), true},
		"in a set":        {port.in("a"), compiled(loadPort, &expr.Lookup{SourceRegister: register, SetName: "a"}), true},
		"outside a set":   {port.in("a"), compiled(loadPort, &expr.Lookup{SourceRegister: register, SetName: "a", Invert: true}), false},
		"another verdict": {goTo("a"), encode(jump("a").code), false},
		"another chain":   {goTo("a"), encode(goTo("b").code), false},
		"another label":   {setLabel(olderLabel), encode(setLabel(forHostLabel).code), false},
		"another log":     {remember("a", true, port), encode(remember("b", true, port).code), false},
		"not counted":     {remember("a", true, port), encode(remember("a", false, port).code), false},
		"another set":     {port.in("a"), encode(port.in("b").code), false},
	} {
		if (chain{rules: []term{c.want}}).matches([]kernel.Rule{{Code: c.have}}) != c.same {
			t.Errorf("%s: want same = %v", name, c.same)
		}
	}
}

func TestRulesReadBackAsTheyWereWritten(t *testing.T) {
	plan := backend.Plan{Mark: 1}
	for _, c := range frame("owner", plan).with(policyHalf(plan, backend.Policy{Written: &policy.Policy{}})).chains {
		for _, rule := range c.rules {
			if got := decode(nil, kernel.Rule{Code: encode(rule.code)}); !slices.Equal(got, rule.code) {
				t.Errorf("%s reads back as %v, want %v", rule.text, got, rule.code)
			}
		}
	}
}

func TestUsersTextNeverBecomesRules(t *testing.T) {
	hostile := []string{`x" accept; #`, "a\nflush ruleset", "$x", `a\`, "é", "*"}
	for _, text := range hostile {
		rule := policy.Rule{Name: text, Action: policy.Deny, Direction: policy.Forward, Ingress: text, Egress: "eth0"}
		w := wanted{plan: backend.Plan{Policy: func() (backend.Policy, error) {
			return backend.Policy{Written: &policy.Policy{Rules: []policy.Rule{rule}}}, nil
		}}}
		if _, err := w.policyHalf(); err == nil {
			t.Errorf("interface %q was accepted", text)
		}
		owner := Backend{StateDir: "/" + strings.Repeat(text, 200)}.owner()
		if len(owner) >= 128 || slices.ContainsFunc(hostile, func(text string) bool { return strings.Contains(owner, text) }) {
			t.Errorf("the table's comment is %q", owner)
		}
	}
}

// The boot file declares the policy half's chains before it includes their rules.
func TestPolicyChainsAreThoseOfAnyPolicy(t *testing.T) {
	names := func(half table) (all []string) {
		for _, c := range half.chains {
			all = append(all, c.name)
		}
		return slices.Sorted(slices.Values(all))
	}
	half := policyHalf(backend.Plan{}, backend.Policy{Written: &policy.Policy{DenyIn: true}})
	if declared, filled := names(policyChains()), names(half); !slices.Equal(declared, filled) {
		t.Errorf("declared %q, filled %q", declared, filled)
	}
	if parts := policyParts(half); len(parts) != 1 {
		t.Errorf("a policy with no rules takes %d parts", len(parts))
	}
}
