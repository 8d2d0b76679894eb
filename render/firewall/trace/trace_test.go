package trace

import (
	"net/netip"
	"testing"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

func code(t testing.TB, expressions ...expr.Any) kernel.Attrs {
	var list kernel.Attrs
	for _, e := range expressions {
		encoded, err := expr.Marshal(unix.NFPROTO_INET, e)
		if err != nil {
			t.Fatal(err)
		}
		list = list.WithNested(unix.NFTA_LIST_ELEM, encoded)
	}
	return list
}

// stop traces a packet to 80/tcp through an input chain, beside which is a chain "bin" that drops all.
func stop(t testing.TB, drops bool, rules ...kernel.Attrs) *Place {
	table := kernel.Table{Family: kernel.Inet, Name: "t"}
	r := &Ruleset{
		bases: []kernel.Chain{{Table: table, Name: "in", Hook: kernel.Hook{Type: "filter", Number: unix.NF_INET_LOCAL_IN, Drops: drops}}},
		rules: map[name][]kernel.Rule{{table, "bin"}: {{Handle: 99, Code: code(t, &expr.Verdict{Kind: expr.VerdictDrop})}}},
	}
	for i, rule := range rules {
		r.rules[name{table, "in"}] = append(r.rules[name{table, "in"}], kernel.Rule{Handle: uint64(i + 1), Code: rule})
	}
	return r.Stop(policy.Packet{Direction: policy.In, Remote: netip.MustParseAddr("10.1.1.1"), Protocol: policy.TCP, Port: 80}, 0)
}

func TestNoRuleIsAccusedOnAGuess(t *testing.T) {
	port := &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2}
	is := func(value byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{0, value}} }
	unknown := &expr.Meta{Key: expr.MetaKeyPRANDOM, Register: 1}
	drop, accept, bin := &expr.Verdict{Kind: expr.VerdictDrop}, &expr.Verdict{Kind: expr.VerdictAccept}, &expr.Verdict{Kind: expr.VerdictJump, Chain: "bin"}
	const passes = -1
	for name, c := range map[string]struct {
		drops  bool
		rules  []kernel.Attrs
		handle int
	}{
		"a drop":              {false, []kernel.Attrs{code(t, port, is(81), drop), code(t, port, is(80), drop)}, 2},
		"an accept first":     {true, []kernel.Attrs{code(t, port, is(80), accept), code(t, drop)}, passes},
		"the policy":          {true, []kernel.Attrs{code(t, port, is(81), accept)}, 0},
		"a jump to a drop":    {false, []kernel.Attrs{code(t, port, is(80), bin)}, 1},
		"an uncertain drop":   {false, []kernel.Attrs{code(t, unknown, is(1), drop), code(t, unknown, is(1), bin)}, passes},
		"an uncertain accept": {true, []kernel.Attrs{code(t, unknown, is(1), accept)}, passes},
		"a rate limit":        {false, []kernel.Attrs{code(t, &expr.Limit{Over: true, Rate: 1, Unit: expr.LimitTimeSecond}, drop)}, passes},
		"a drop after that":   {false, []kernel.Attrs{code(t, unknown, is(1), drop), code(t, drop)}, 2},
	} {
		got := passes
		if place := stop(t, c.drops, c.rules...); place != nil {
			got = int(place.Handle)
		}
		if got != c.handle {
			t.Errorf("%s: stopped at %d, want %d", name, got, c.handle)
		}
	}
}

// A rule that is blamed for a drop is blamed whatever follows it.
func FuzzRule(f *testing.F) {
	f.Add([]byte(code(f, &expr.Payload{DestRegister: 23, Base: 1, Offset: 12, Len: 8}, &expr.Cmp{Register: 23, Data: []byte{1}}, &expr.Reject{})))
	f.Add([]byte(code(f, &expr.Bitwise{SourceRegister: 4, DestRegister: 4, Len: 1, Mask: []byte{1}, Xor: []byte{1}}, &expr.Lookup{SourceRegister: 1})))
	f.Add([]byte(code(f, &expr.Verdict{Kind: expr.VerdictDrop})))
	match := kernel.Attrs{}.WithText(unix.NFTA_MATCH_NAME, "multiport").With(unix.NFTA_MATCH_INFO, []byte{1, 200, 80})
	f.Add([]byte(kernel.Attrs{}.WithNested(1, kernel.Attrs{}.WithText(unix.NFTA_EXPR_NAME, "match").WithNested(unix.NFTA_EXPR_DATA, match))))
	f.Fuzz(func(t *testing.T, rule []byte) {
		alone := stop(t, false, rule)
		if alone == nil {
			return
		}
		followed := stop(t, true, rule, code(t, &expr.Verdict{Kind: expr.VerdictAccept}))
		if alone.Handle != 1 || followed == nil || followed.Handle != 1 {
			t.Errorf("alone it stops the packet at %+v, and before an accept at %+v", alone, followed)
		}
	})
}
