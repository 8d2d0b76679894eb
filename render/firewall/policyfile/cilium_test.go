package policyfile_test

import (
	"strings"
	"testing"

	"portcullis/render/firewall/policyfile"
)

func cilium(name, spec string) string {
	return "apiVersion: cilium.io/v2\nkind: CiliumNetworkPolicy\nmetadata: {name: " + name + ", namespace: default}\nspec: {" + spec + "}\n"
}

// Cilium once dropped a packet that this pair denies only by default, and could not name the rule.
func TestCiliumDenyBeatsAllowAndIsToldFromTheDefault(t *testing.T) {
	t.Parallel()
	allow := cilium("allow", "endpointSelector: {}, egress: [{toCIDR: [1.1.1.1/32, 1.1.1.2/32]}]")
	deny := cilium("deny", "endpointSelector: {}, egressDeny: [{toCIDRSet: [{cidr: 1.0.0.0/8, except: [1.1.1.1/32]}]}]")
	for _, text := range []string{allow + "---\n" + deny, deny + "---\n" + allow} {
		read(t, "", files{"p.yaml": text}).wantVerdicts(t, map[string]string{
			"out 1.1.1.1 443/tcp":   "allow allow",
			"out 1.1.1.2 443/tcp":   "deny deny",
			"out 1.2.3.4 53/udp":    "deny deny",
			"out 192.0.2.1 443/tcp": "closed default-out",
			"in 1.1.1.2 443/tcp":    "unmanaged",
		})
	}
}

func TestCiliumRules(t *testing.T) {
	t.Parallel()
	for spec, want := range map[string][]string{
		"ingress: [{}]": {"default: deny"},
		"ingress: [{icmps: []}, {fromEntities: [host, none]}, {fromEntities: [], toPorts: [{ports: [{port: 80}]}]}]": {"default: deny"},
		"egressDeny: [{toEntities: [World]}, {toEntities: [world-ipv6]}]":                                            {"rule p: deny out", "rule p: deny out to ::/0"},
		"ingressDeny: [{fromEntities: [all], toPorts: [{ports: [{port: '0', protocol: VRRP}]}]}]":                    {"rule p: deny in protocol vrrp"},
		"ingressDeny: [{icmps: [{fields: [{type: 8}, {type: Photuris}, {type: EchoRequest, family: IPv6}]}]}]": {
			"rule p: deny in protocol icmpv4 type 40,echo-request", "rule p: deny in protocol icmpv6 type echo-request",
		},
		"ingressDeny: [{fromCIDR: [10.0.0.0/8], icmps: [{fields: [{type: 0}, {type: 129, family: IPv6}]}]}]": {
			"rule p: deny in from 10.0.0.0/8 protocol icmpv4 type echo-reply",
		},
		"ingress: [{fromCIDR: [], toPorts: [{ports: [{port: 80}]}]}]":                 {"default: deny"},
		"ingress: [], ingressDeny: [{fromCIDR: [10.0.0.0/8]}]":                        {"rule p: deny in from 10.0.0.0/8"},
		"enableDefaultDeny: {ingress: false}, ingress: [{fromCIDR: [10.0.0.1/32]}]":   {"rule p: allow in from 10.0.0.1"},
		"enableDefaultDeny: {egress: true}, egressDeny: [{toCIDR: ['::/0']}]":         {"default-out: deny", "rule p: deny out to ::/0"},
		"nodeSelector: {matchLabels: {}}, egress: [{toFQDNs: [{matchName: A.test}]}]": {"default-out: deny", "rule p: allow out to a.test"},
		"ingressDeny: [{toPorts: [{ports: [{port: '53', protocol: ANY}]}]}]": {
			"rule p: deny in port 53", "rule p: deny in protocol sctp port 53",
		},
		"ingressDeny: [{toPorts: [{ports: [{port: 80, endPort: 90, protocol: TCP}, {port: 0, protocol: UDP}]}, {ports: [{port: 443, protocol: TCP}]}]}]": {
			"rule p: deny in protocol tcp port 80-90,443", "rule p: deny in protocol udp",
		},
		"ingressDeny: [{fromCIDRSet: [{cidr: 10.0.0.0/8, except: [10.1.0.0/16]}, {cidr: 10.1.1.0/24}]}]": {
			"rule p: deny in from 10.0.0.0/8 except 10.1.0.0/16", "rule p: deny in from 10.1.1.0/24",
		},
	} {
		read(t, "", files{"p.yaml": cilium("p", spec)}).want(t, want...)
	}
	read(t, "", files{"p.yaml": `{kind: List, items: [{kind: CiliumClusterwideNetworkPolicy, specs: [{ingress: [{}]}, {egress: [{}]}]}]}`}).
		want(t, "default: deny", "default-out: deny")
	if got := read(t, "", files{"p.yaml": cilium("p", "ingressDeny: [{}]")}); !strings.Contains(got.warnings, "p.yaml:4: the rule names no peer, so it denies nothing") {
		t.Errorf("got %+v", got)
	}
}

func TestCiliumSelectsNodesByLabel(t *testing.T) {
	t.Parallel()
	options := policyfile.Options{Labels: map[string]string{"role": "edge", "control-plane": ""}}
	for selector, selected := range map[string]bool{
		"matchLabels: {role: edge, control-plane: ''}":                        true,
		"matchLabels: {'k8s:role': edge}":                                     true,
		"matchLabels: {role: edge, zone: a}":                                  false,
		"matchLabels: {role: Edge}":                                           false,
		"matchExpressions: [{key: role, operator: In, values: [core, edge]}]": true,
		"matchExpressions: [{key: role, operator: NotIn, values: [edge]}]":    false,
		"matchExpressions: [{key: zone, operator: NotIn, values: [a]}]":       true,
		"matchExpressions: [{key: control-plane, operator: Exists}]":          true,
		"matchExpressions: [{key: control-plane, operator: DoesNotExist}]":    false,
	} {
		got := readWith(t, options, files{"p.yaml": "description: d\n" + cilium("p", "nodeSelector: {"+selector+"}, ingress: [{}]")})
		if got.err != "" || got.DenyIn != selected || strings.Contains(got.warnings, "leaves this host out") == selected {
			t.Errorf("%s: got %+v, want selected = %t", selector, got, selected)
		}
	}
	// What is meant for other nodes need not be something that this one could honour.
	if got := readWith(t, options, files{"p.yaml": cilium("p", "nodeSelector: {matchLabels: {role: core}}, ingress: [{fromEndpoints: [{}]}]")}); got.err != "" {
		t.Error(got.err)
	}
	if got := readWith(t, options, files{"p.yaml": "rules: []"}); !strings.HasPrefix(got.warnings, "--label has no effect") {
		t.Errorf("got %+v", got)
	}
}

func TestCiliumRefusesByNameWhatItCannotHonour(t *testing.T) {
	t.Parallel()
	const cannot = "p.yaml:4: a host firewall cannot honour "
	wantRefusals(t, "", map[string]string{
		"kind: NetworkPolicy\nspec: {}": `p.yaml:1: kind "NetworkPolicy" cannot be loaded`,
		"kind: CiliumNetworkPolicy":     `p.yaml:1: the policy has no "spec"`,

		cilium("p", "endpointSelector: {matchLabels: {app: web}}"):                      "p.yaml:4: endpointSelector selects by labels, and a host has none",
		cilium("p", "ingress: [{fromEndpoints: [{}]}]"):                                 cannot + `"fromEndpoints"`,
		cilium("p", "egressDeny: [{toEntities: [world, cluster]}]"):                     cannot + `the entity "cluster"`,
		cilium("p", "egress: [{icmps: [{}]}]"):                                          `p.yaml:4: the entry of "icmps" has no "fields"`,
		cilium("p", "egress: [{icmps: [{fields: [{type: PacketTooBig}]}]}]"):            `p.yaml:4: ICMP type "PacketTooBig" is not known in IPv4`,
		cilium("p", "ingress: [{toPorts: [{ports: [{port: 80, protocol: VRRP}]}]}]"):    `p.yaml:4: vrrp has no ports`,
		cilium("p", "nodeSelector: {matchLabels: {a: b}}"):                              `p.yaml:4: nodeSelector selects by labels, and none were given for this host; pass each as --label`,
		cilium("p", "nodeSelector: {matchExpressions: [{key: a, operator: In}]}"):       "2 problems:\n  p.yaml:4: the expression is not complete",
		cilium("p", "egress: [{toCIDRSet: [{cidrGroupRef: a}]}]"):                       cannot + `"cidrGroupRef"`,
		cilium("p", "ingress: [{toPorts: [{ports: [{port: 80}], rules: {http: []}}]}]"): cannot + `"rules"`,
		cilium("p", "egress: [{toFQDNs: [{matchPattern: '*.a.test'}]}]"):                `p.yaml:4: matchPattern "*.a.test" is a pattern`,
		cilium("p", "egress: [{toFQDNs: [{}]}]"):                                        `p.yaml:4: the entry does not give one DNS name`,
		cilium("p", "egress: [{toCIDRSet: [{except: [10.0.0.1/32]}]}]"):                 `p.yaml:4: the set has no "cidr"`,
		cilium("p", "ingress: [{toPorts: [{ports: [{port: http}]}]}]"):                  `p.yaml:4: port "http" is not valid`,
		cilium("p", "ingress: [{toPorts: [{ports: [{port: }]}]}]"):                      `p.yaml:4: "port" is empty`,
		cilium("p", "ingress: [{toPorts: [{}]}]"):                                       `p.yaml:4: the entry of "toPorts" has no "ports"`,
		cilium("p", "ingress: [{toCIDR: [10.0.0.0/8]}]"):                                `p.yaml:4: unknown key "toCIDR"`,
		cilium("p", "egresDeny: []"):                                                    `p.yaml:4: unknown key "egresDeny"; did you mean "egressDeny"?`,
	})
}
