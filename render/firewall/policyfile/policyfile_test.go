package policyfile_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"portcullis/render/firewall/policyfile"
	"portcullis/unitstate/policy"
)

// files maps names to contents. The policy is in p.yaml.
type files map[string]string

// loaded is the outcome of reading some files, with their folder left out of its messages.
type loaded struct {
	*policy.Policy
	warnings, err string
}

func read(t testing.TB, host string, content files, more ...string) loaded {
	t.Helper()
	return readWith(t, policyfile.Options{Host: host, Spaces: []string{"inner"}}, content, more...)
}

func readWith(t testing.TB, options policyfile.Options, content files, more ...string) loaded {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	paths := []string{filepath.Join(dir, "p.yaml")}
	for _, name := range more {
		paths = append(paths, filepath.Join(dir, name))
	}
	p, warnings, err := policyfile.Read(paths, options)
	result := loaded{Policy: p, warnings: strings.ReplaceAll(strings.Join(warnings, "\n"), dir+"/", "")}
	if err != nil {
		result.err = strings.ReplaceAll(err.Error(), dir+"/", "")
	}
	return result
}

// want checks the policy, as "firewall load" would list it.
func (l loaded) want(t *testing.T, lines ...string) {
	t.Helper()
	if l.err != "" {
		t.Fatal(l.err)
	}
	want := "+ " + strings.Join(lines, "\n+ ") + "\n"
	if diff := cmp.Diff(want, policy.Diff(&policy.Policy{}, l.Policy).String()); diff != "" {
		t.Error(diff)
	}
	if _, err := policy.Decode(policy.Encode(l.Policy)); err != nil {
		t.Errorf("the policy cannot be stored: %v", err)
	}
}

// wantVerdicts takes packets as "DIRECTION ADDRESS SERVICE [INGRESS EGRESS]", and answers as "VERDICT RULE".
func (l loaded) wantVerdicts(t *testing.T, verdicts map[string]string) {
	t.Helper()
	if l.err != "" {
		t.Fatal(l.err)
	}
	for text, want := range verdicts {
		words := append(strings.Fields(text), "", "")
		service, err := policy.ParseService(words[2])
		if err != nil {
			t.Fatal(err)
		}
		got := policy.Input{Policy: l.Policy}.Explain(policy.Packet{
			Direction: policy.Direction(words[0]), Remote: netip.MustParseAddr(words[1]),
			Protocol: service.Protocol, Port: service.Ports.From, Ingress: words[3], Egress: words[4],
		})
		if answer := strings.TrimSpace(fmt.Sprint(got.Verdict, " ", got.Rule)); answer != want {
			t.Errorf("%s: got %q, want %q", text, answer, want)
		}
	}
}

func wantRefusals(t *testing.T, host string, refusals map[string]string) {
	t.Helper()
	for text, want := range refusals {
		if got := read(t, host, files{"p.yaml": text}); !strings.HasPrefix(got.err, want) || got.Policy != nil {
			t.Errorf("%s\n got: %s\nwant: %s", text, got.err, want)
		}
	}
}

const everyKey = `
default: Deny
Default-Out: keep
trusted: [10.0.0.7/24, Inner, "fd00::1"]
ports: [{port: 30000-32767, protocol: TCP}, {port: 53}, 123/udp, {protocol: icmp}]
rules:
  - {name: no-guests, action: DENY, source: 10.9.0.0/16, except: [10.9.1.1], destination: Any, protocol: tcp, port: 8000-8099}
  - {action: " allow ", source: "10.2.0.0/16, 10.1.0.0/16", port: [443, "80, 080"]}
  - {action: reject, direction: OUT, destination: [Example.COM., 192.0.2.1], protocol: any, port: any}
  - {action: deny, direction: forward, ingress: eth0.7, egress: any, source-file: list.txt, protocol: sctp}
`

const list = "# a list\n10.5.0.9/16 ; why\n\n\t2001:DB8::1#why\n10.5.0.0/16\n\ufeff192.0.2.1"

func wantEveryKey(t *testing.T, got loaded) {
	t.Helper()
	got.want(t, "default: deny",
		"trusted: 10.0.0.0/24", "trusted: fd00::1", "trusted: space inner",
		"port: 30000-32767/tcp", "port: 53", "port: 123/udp", "port: icmp",
		"rule no-guests: deny in from 10.9.0.0/16 except 10.9.1.1 protocol tcp port 8000-8099",
		"rule: allow in from 10.1.0.0/16,10.2.0.0/16 port 80,443",
		"rule: reject out to 192.0.2.1,example.com",
		"rule: deny forward ingress eth0.7 from file list.txt protocol sctp",
		"file list.txt: 10.5.0.0/16,192.0.2.1,2001:db8::1")
}

func TestEveryKeyIsReadHoweverTheFileWasSaved(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(string) string{
		"clean":   func(text string) string { return text },
		"windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"utf-16": func(text string) string {
			var data []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
				data = append(data, byte(unit), byte(unit>>8))
			}
			return string(data)
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantEveryKey(t, read(t, "", files{"p.yaml": save(everyKey), "list.txt": save(list)}))
		})
	}
}

func TestAnEncodedPolicyLoadsWithoutItsListFiles(t *testing.T) {
	t.Parallel()
	stored := string(policy.Encode(read(t, "", files{"p.yaml": everyKey, "list.txt": list}).Policy))
	wantEveryKey(t, read(t, "", files{"p.yaml": stored}))
	wantRefusals(t, "", map[string]string{stored[:len(stored)-1]: "p.yaml: the stored policy is damaged"})
}

func TestFilesAndDocumentsAreJoined(t *testing.T) {
	t.Parallel()
	got := read(t, "", files{
		"p.yaml":   "default: deny\ntrusted: 10.0.0.1\n---\nrules: [{action: deny, source-file: list.txt}]",
		"q.yaml":   "default: keep\ntrusted: [10.0.0.1, 10.0.0.2]\nrules: [{action: deny, direction: out, destination-file: ./list.txt}]",
		"list.txt": "192.0.2.1",
	}, "q.yaml")
	got.want(t, "default: deny", "trusted: 10.0.0.1", "trusted: 10.0.0.2",
		"rule: deny in from file list.txt", "rule: deny out to file list.txt", "file list.txt: 192.0.2.1")
	if got.Addresses() != 3 {
		t.Errorf("the policy holds %d addresses; the list should be read once", got.Addresses())
	}
}

func TestAnyProtocolAndInterfaces(t *testing.T) {
	t.Parallel()
	got := read(t, "", files{"p.yaml": `
default: deny
ports: [ESP, 0/99, {protocol: 89}, 5004/33]
rules:
  - {name: vrrp, action: allow, protocol: 112, ingress: "bond*"}
  - {name: ping6, action: allow, protocol: IPv6-ICMP, icmp-type: 128}
  - {name: clock, action: deny, icmp-type: [timestamp-request, Timestamp-Reply]}
  - {name: tunnel, action: deny, direction: out, protocol: GRE, egress: eth0, destination: 10.0.0.1-10.0.0.3}
`})
	got.want(t, "default: deny", "port: esp", "port: 0/99", "port: ospf", "port: 5004/dccp",
		"rule vrrp: allow in ingress bond* protocol vrrp", "rule ping6: allow in protocol icmpv6 type 128",
		"rule clock: deny in protocol icmp type timestamp-reply,timestamp-request", "rule tunnel: deny out egress eth0 to 10.0.0.1,10.0.0.2/31 protocol gre")
	got.wantVerdicts(t, map[string]string{
		"in 10.0.0.2 0/50": "allow ports", "in fd00::2 0/99": "allow ports", "in 10.0.0.2 gre": "closed default",
		"in 10.0.0.2 vrrp bond0.7": "allow vrrp", "in 10.0.0.2 vrrp eth0": "closed default",
		"in fd00::2 icmp": "allow ping6", "in fd00::2 0/58": "allow ping6", "in 10.0.0.2 icmp": "closed default",
	})
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	rule := func(fields string) string { return "rules:\n- {action: allow, " + fields + "}" }
	wantRefusals(t, "", map[string]string{
		"# nothing\n":              `p.yaml: the file is empty; for a policy with no rules, write "rules: []"`,
		"10.0.0.1\n10.0.0.2":       `p.yaml:1: this is not a policy; put rules under "rules:"`,
		"rules: [":                 `p.yaml:1: invalid YAML`,
		"rule: []":                 `p.yaml:1: unknown key "rule"; did you mean "rules"?`,
		"rules: []\nrules: []":     `p.yaml:2: key "rules" is also on line 1`,
		"default: allow":           `p.yaml:1: default "allow" is not known; use one of: deny, keep`,
		"trusted: [iner]":          `p.yaml:1: "iner" is not an address, a CIDR or a space; did you mean "inner"?`,
		"trusted: [any]":           `p.yaml:1: "any" is not an address, a CIDR or a space; "portcullis add-space" makes a space`,
		"trusted: [10.0.0.0/33]":   `p.yaml:1: "10.0.0.0/33" is not an address or a CIDR`,
		"ports: [{protocol: tcp}]": `p.yaml:1: the entry has no "port"`,
		"ports: [80/icmp]":         `p.yaml:1: icmp has no ports`,
		"rules: [{port: 80}]":      `p.yaml:1: the rule has no "action"; add one: allow, deny or reject`,
		"rules: [{action: drop}]":  `p.yaml:1: action "drop" is not known; use one of: allow, deny, reject`,
		"rules: [deny]":            `p.yaml:1: an item of "rules" is not a mapping`,

		rule("sorce: 10.0.0.1"):                       `p.yaml:2: unknown key "sorce"; did you mean "source"?`,
		rule("direction: inbound"):                    `p.yaml:2: direction "inbound" is not known; use one of: forward, in, out`,
		rule("source: []"):                            `p.yaml:2: "source" is empty; give it a value, or leave the key out to match any`,
		rule("source: "):                              `p.yaml:2: "source" is empty`,
		rule(`source: " , "`):                         `p.yaml:2: "source" is empty`,
		rule(`source: [""]`):                          `p.yaml:2: an item of the list is blank`,
		rule("source-file: []"):                       `p.yaml:2: "source-file" is empty`,
		rule(`port: ""`):                              `p.yaml:2: "port" is empty`,
		rule("source: [any, 10.0.0.1]"):               `p.yaml:2: "any" is given beside other addresses`,
		rule("source: 10.0.0.256"):                    `p.yaml:2: "10.0.0.256" is not an address or a CIDR; write one such as`,
		rule("source: example.com"):                   `p.yaml:2: "example.com" is not an address or a CIDR; write one, as only the destination of an outbound rule`,
		rule("direction: out, destination: 10.0.0"):   `p.yaml:2: "10.0.0" is not an address, a CIDR or a DNS name`,
		rule("direction: out, destination: '*.a.b'"):  `p.yaml:2: "*.a.b" is a pattern`,
		rule("source: 10.0.0.1, destination: 'fd::'"): `p.yaml:2: the source and destination are of different IP versions`,
		rule("except: any"):                           `p.yaml:2: "any" is not an address or a CIDR`,
		rule("port: 0"):                               `p.yaml:2: port "0" is not valid; use a number from 1 to 65535`,
		rule("port: 90-80"):                           `p.yaml:2: port range "90-80" runs backwards; write 80-90`,
		rule("protocol: vrp"):                         `p.yaml:2: protocol "vrp" is not known; did you mean "vrrp"?`,
		rule("protocol: 0"):                           `p.yaml:2: protocol "0" is not known; use a name such as tcp, icmp, gre or vrrp, a number from 1 to 255, or any`,
		rule("protocol: 256"):                         `p.yaml:2: protocol "256" is not known`,
		rule("protocol: 47, port: 1"):                 `p.yaml:2: gre has no ports`,
		rule("protocol: 99, port: 1"):                 `p.yaml:2: protocol 99 has no ports`,
		rule("icmp-type: ping"):                       `p.yaml:2: ICMP type "ping" is not known`,
		rule("icmp-type: 8"):                          `p.yaml:2: ICMP type 8 means one thing in IPv4 and another in IPv6`,
		rule("protocol: tcp, icmp-type: echo-reply"):  `p.yaml:2: only ICMP has types`,
		rule("protocol: 58, source: 10.0.0.1"):        `p.yaml:2: the rule's ICMP and its addresses are of different IP versions`,
		rule("source: 10.0.0.9-10.0.0.1"):             `p.yaml:2: "10.0.0.9-10.0.0.1" is not a range of addresses`,
		rule("protocol: icmp, port: 8"):               `p.yaml:2: icmp has no ports`,
		rule("egress: eth0"):                          `p.yaml:2: an inbound rule has no "egress"`,
		rule("direction: out, ingress: any"):          `p.yaml:2: an outbound rule has no "ingress"`,
		rule("ingress: sixteen-letters-"):             `p.yaml:2: "sixteen-letters-" cannot be the name of an interface; use at most 15 characters`,
		rule("ingress: '*'"):                          `p.yaml:2: "*" is not the name of an interface; put "*" only after the start of a name`,
		rule("ingress: 'e*0'"):                        `p.yaml:2: "e*0" is not the name of an interface; put "*" only after the start of a name`,
		rule("direction: forward, ingress: eth0"):     `p.yaml:2: a forward rule needs both "ingress" and "egress"`,
		rule(`direction: forward, egress: 'a" drop'`): `p.yaml:2: "a\" drop" is not the name of an interface or a zone`,
		rule("source-file: gone.txt"):                 `p.yaml:2: cannot read list file "gone.txt": no such file or directory; check the path`,
	})
}

func TestAllProblemsAreReportedAtOnceInOrder(t *testing.T) {
	t.Parallel()
	got := read(t, "", files{
		"p.yaml":  "rules:\n- action: deny\n  port: 0\n  colour: red\n- {action: deny, source-file: [bad.txt, empty.txt]}\ndefault: maybe",
		"bad.txt": "# one\r\n10.0.0.1\r\n<html>\r\nworse", "empty.txt": "; nothing\n\n",
	}, "gone.yaml")
	var places []string
	for line := range strings.Lines(got.err) {
		places = append(places, strings.Fields(line)[0])
	}
	if want := "6 p.yaml:3: p.yaml:4: p.yaml:6: bad.txt:3: empty.txt: gone.yaml:"; strings.Join(places, " ") != want {
		t.Errorf("got %s\nwant problems at %s", got.err, want)
	}
}

func TestWarnings(t *testing.T) {
	t.Parallel()
	got := read(t, "node", files{"p.yaml": `rules:
- {action: deny, source: [10.0.0.0/8, 12.0.0.0/8], except: [9.0.0.1, 12.0.0.1]}
- {action: deny, source: 10.0.0.0/8, except: 11.0.0.1}
- {action: allow, source: [10.1.1.0/2, 10.1.1.0/8, 0.0.0.0/0, "fd00::/7"], except: "2001:db8::/6"}`})
	want := `p.yaml:3: "except" takes nothing out of 10.0.0.0/8; it applies to the source, or to the destination of an outbound rule
p.yaml:4: 2001:db8::/6 means all of 2000::/6, from 2000:: to 23ff:ffff:ffff:ffff:ffff:ffff:ffff:ffff; check its length, or write 2000::/6 if that is meant
p.yaml:4: 10.1.1.0/2 means all of 0.0.0.0/2, from 0.0.0.0 to 63.255.255.255; check its length, or write 0.0.0.0/2 if that is meant
p.yaml:4: fd00::/7 means all of fc00::/7, from fc00:: to fdff:ffff:ffff:ffff:ffff:ffff:ffff:ffff; check its length, or write fc00::/7 if that is meant
p.yaml:4: "except" takes nothing out of 0.0.0.0/0,0.0.0.0/2,10.0.0.0/8,fc00::/7; it applies to the source, or to the destination of an outbound rule
--host has no effect, as none of the files is an inventory`
	if got.warnings != want {
		t.Errorf("got %s%s", got.warnings, got.err)
	}
}

func TestTheManualsPoliciesLoad(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"reference/policy.md", "how-to/blocklist.md"} {
		text, err := os.ReadFile("../../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		blocks := strings.Split(string(text), "```yaml\n")[1:]
		if len(blocks) == 0 {
			t.Errorf("%s shows no policy", page)
		}
		for _, block := range blocks {
			block, _, _ = strings.Cut(block, "```")
			if !strings.Contains(block, "rules:") {
				block = "rules:\n" + block
			}
			if got := read(t, "", files{"p.yaml": block, "blocklist.txt": list}); got.err != "" || got.warnings != "" {
				t.Errorf("%s: %s%s", page, got.err, got.warnings)
			}
		}
	}
}

// FuzzRead wants whatever loads, in any format, to be storable, to compile, and to load again once it is shown.
func FuzzRead(f *testing.F) {
	f.Add(everyKey, list)
	for _, name := range []string{"host.yaml", "inventory.yaml", "cilium.yaml"} {
		example, err := os.ReadFile("../../../docs/examples/firewall/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(example), "")
	}
	f.Fuzz(func(t *testing.T, text, list string) {
		if strings.Count(text, "-file") != strings.Count(text, "-file: list.txt,") || strings.Contains(text, "-F") {
			t.Skip("it might name a file outside the test's folder")
		}
		got := read(t, "worker1", files{"p.yaml": text, "list.txt": list})
		if got.err != "" {
			return
		}
		stored, err := policy.Decode(policy.Encode(got.Policy))
		if err != nil {
			t.Fatalf("the policy does not survive being stored: %v", err)
		}
		if d := policy.Diff(got.Policy, stored); len(d.Added)+len(d.Removed)+len(d.Lists) > 0 {
			t.Fatalf("storing the policy changed it:\n%s", d)
		}
		policy.Compile(stored, policy.Bindings{})
		if err := loadsBack(t, stored); err != nil {
			t.Fatal(err)
		}
	})
}
