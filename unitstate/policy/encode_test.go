package policy_test

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"

	"portcullis/unitstate/policy"
)

// everyField is the policy in testdata/format1.policy.
func everyField() *policy.Policy {
	list := &policy.List{File: "list.txt", Prefixes: hosts("192.0.2.0/24", "198.51.100.7", "2001:db8::/32").Prefixes}
	http := []policy.Service{must(policy.ParseService("80/tcp"))}
	return &policy.Policy{
		DenyIn:  true,
		Trusted: policy.Hosts{Prefixes: hosts("10.0.0.0/24").Prefixes, Spaces: []string{"inner"}},
		Ports:   append([]policy.Service{{Protocol: policy.ICMP}}, http...),
		Rules: []policy.Rule{
			{
				Name: "blocklist", Origin: policy.Origin{File: "policy.yaml", Line: 300}, Action: policy.Deny, Direction: policy.Out,
				Destination: policy.Hosts{Lists: []*policy.List{list}, Names: []string{"example.com"}}, Except: hosts("192.0.2.1").Prefixes,
			},
			{
				Action: policy.Reject, Direction: policy.Forward, Ingress: "eth0", Egress: "eth1", Protocol: policy.SCTP,
				Source: policy.Hosts{Lists: []*policy.List{list}}, Destination: hosts("fd00::/8"), Ports: ports("8000-65535"),
			},
		},
		ZonePolicies: []policy.ZonePolicy{{Name: "legacy", Target: "CONTINUE", Ingress: "public", Egress: "trusted", Ports: http}},
	}
}

// Stored policies outlive upgrades, so the fixture never changes: a new format gets a new one.
func TestTheStoredFormatIsStable(t *testing.T) {
	t.Parallel()
	fixture := must(os.ReadFile("testdata/format1.policy"))
	got, err := policy.Decode(fixture)
	if err != nil || !reflect.DeepEqual(got, everyField()) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if got.Rules[0].Destination.Lists[0] != got.Rules[1].Source.Lists[0] {
		t.Error("the shared list was stored twice")
	}
	if !bytes.Equal(policy.Encode(got), fixture) {
		t.Error("the policy is now stored as other bytes")
	}
}

// The last release refuses format 2 as newer than itself, where it would take these for damage.
func TestOnlyWhatIsNewNeedsFormat2(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*policy.Policy){
		"a rule's protocol": func(p *policy.Policy) { p.Rules[0].Protocol = "gre" },
		"a port's protocol": func(p *policy.Policy) { p.Ports[0].Protocol = "99" },
		"a zone's protocol": func(p *policy.Policy) { p.ZonePolicies[0].Ports[0].Protocol = policy.DCCP },
		"an interface":      func(p *policy.Policy) { p.Rules[0].Egress = "eth0" },
		"a wildcard":        func(p *policy.Policy) { p.Rules[1].Egress = "eth*" },
		"an ICMP type": func(p *policy.Policy) {
			p.Rules[0].Protocol, p.Rules[0].ICMPTypes = policy.ICMP, []policy.ICMPType{policy.EchoRequest}
		},
	} {
		p := everyField()
		change(p)
		data := policy.Encode(p)
		if got, err := policy.Decode(data); !bytes.Contains(data, []byte("policy\x00\x02")) || err != nil || !reflect.DeepEqual(got, p) {
			t.Errorf("%s: got %+v, %v from %.24q", name, got, err, data)
		}
	}
}

func TestDecodeRefusesDamageAndNewerFormats(t *testing.T) {
	t.Parallel()
	data := policy.Encode(everyField())
	for length := range data {
		if _, err := policy.Decode(data[:length]); err == nil {
			t.Errorf("the first %d bytes were taken for a policy", length)
		}
	}
	for want, altered := range map[string][]byte{
		"is damaged":         append(bytes.Clone(data), 0),
		"load the policy":    bytes.Replace(data, []byte("eth0"), []byte(`e" }`), 1),
		"upgrade portcullis": bytes.Replace(data, []byte("policy\x00\x01"), []byte("policy\x00\x03"), 1),
	} {
		if _, err := policy.Decode(altered); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(policy.Encode(everyField()))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := policy.Decode(data)
		if err != nil {
			return
		}
		policy.Compile(p, policy.Bindings{})
		if again, err := policy.Decode(policy.Encode(p)); err != nil || !reflect.DeepEqual(again, p) {
			t.Errorf("stored again, %+v became %+v, %v", p, again, err)
		}
	})
}

func TestLimits(t *testing.T) {
	t.Parallel()
	list := policy.Hosts{Lists: []*policy.List{{Prefixes: scattered(0, policy.MaxAddresses/20)}}}
	p := &policy.Policy{}
	for range policy.MaxRules {
		p.Rules = append(p.Rules, policy.Rule{Source: list})
	}
	if err := p.CheckLimits(); err != nil {
		t.Errorf("a shared list was counted more than once: %v", err)
	}
	for i, except := range scattered(0, 20) {
		p.Rules[i].Except = append(p.Rules[i].Except, except)
	}
	if err := p.CheckLimits(); err == nil || !strings.Contains(err.Error(), "2100020 addresses, over the limit of 2000000") {
		t.Errorf("got %v", err)
	}
	p.Ports = make([]policy.Service, 1)
	if err := p.CheckLimits(); err == nil || !strings.Contains(err.Error(), "20001 rules and ports, over the limit of 20000") {
		t.Errorf("got %v", err)
	}
}

func TestDiff(t *testing.T) {
	t.Parallel()
	before, after := everyField(), everyField()
	after.DenyIn, after.DenyOut = false, true
	after.Trusted.Spaces = nil
	after.Rules[0].Origin.Line++
	after.Rules[1].Name = "two\nlines"
	after.Rules[1].Source.Lists[0].Prefixes = append(scattered(0, 6), before.Rules[1].Source.Lists[0].Prefixes[1:]...)
	const rule = "reject forward ingress eth0 egress eth1 from file list.txt to fd00::/8 protocol sctp port 8000-65535"
	want := `- default: deny
- trusted: space inner
- rule: ` + rule + `
+ default-out: deny
+ rule "two\nlines": ` + rule + `
- file list.txt: 192.0.2.0/24
+ file list.txt: 11.0.0.0,11.0.0.2,11.0.0.4,11.0.0.6 and 2 more
`
	if got := policy.Diff(before, after).String(); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
