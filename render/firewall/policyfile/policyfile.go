// Package policyfile reads the files that make up a firewall policy: Portcullis's
// own format, Cargoship inventories, CiliumNetworkPolicy files, and the encoded
// policy that one host sends to another. It also writes a policy in its own format.
package policyfile

import (
	"fmt"
	"os"
	"slices"

	"portcullis/render/firewall/inventory"
	"portcullis/render/firewall/policyfile/rulespec"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

// Options is what a policy's meaning depends on, beside its files.
type Options struct {
	// Host picks an inventory's entry. If it is empty, the machine's hostname does.
	Host string
	// Spaces are the names that "trusted" may use.
	Spaces []string
	// Labels are the host's node labels, which a Cilium policy's nodeSelector is tested against.
	Labels map[string]string
}

// Read returns the union of the files' policies. Its error lists every problem, as diag.Problems.
func Read(paths []string, options Options) (p *policy.Policy, warnings []string, err error) {
	u := &union{options: options}
	for _, path := range paths {
		if data, err := rulespec.ReadFile(path); err != nil {
			u.reader.Problems.Add(err)
		} else {
			u.addFile(path, data)
		}
	}
	return u.finish(paths)
}

// union gathers the policy of several documents.
type union struct {
	options      Options
	reader       rulespec.Reader
	policy       policy.Policy
	hasInventory bool
	usesLabels   bool
}

func (u *union) addFile(path string, data []byte) {
	if policy.IsEncoded(data) {
		if p, err := policy.Decode(data); err != nil {
			u.reader.Problems.Add(diag.Problem{File: path, Cause: err.Error()})
		} else {
			u.add(p)
		}
		return
	}
	for _, document := range u.reader.Documents(path, data) {
		u.addDocument(document)
	}
}

func (u *union) addDocument(document yamlnode.Node) {
	switch kind := rulespec.Peek(document, "kind"); {
	case !document.IsMap():
		document.Fail("this is not a policy", `put rules under "rules:", and name a list of addresses in a rule's "source-file"`)
	case inventory.Is(document):
		u.addInventory(document)
	case kind != nil:
		u.addCilium(document)
	default:
		u.addNative(document)
	}
}

func (u *union) addNative(document yamlnode.Node) {
	fields := rulespec.Fields(document, "default", "default-out", "trusted", "ports", "rules", "firewalld-policies", "lists")
	u.reader.Lists(fields["lists"])
	denies := func(key string) bool { return rulespec.Choice(fields[key], key, "keep", "deny") == "deny" }
	u.add(&policy.Policy{
		DenyIn:  denies("default"),
		DenyOut: denies("default-out"),
		Trusted: u.reader.Trusted(fields["trusted"], u.options.Spaces),
		Ports:   u.reader.Services(fields["ports"]),
		Rules:   u.reader.Rules(fields["rules"]),

		ZonePolicies: u.reader.ZonePolicies(fields["firewalld-policies"]),
	})
}

func (u *union) addInventory(document yamlnode.Node) {
	u.hasInventory = true
	known := len(u.reader.Problems)
	cluster := inventory.Parse(&u.reader, document)
	if len(u.reader.Problems) > known {
		return
	}
	find, name := cluster.Find, u.options.Host
	if name == "" {
		var err error
		if name, err = os.Hostname(); err != nil {
			document.Fail("cannot tell this machine's hostname: "+err.Error(), "pass --host")
			return
		}
		find = cluster.Own
	}
	host, err := find(name)
	if err != nil {
		u.reader.Problems.Add(err)
		return
	}
	u.add(cluster.Policy(host))
}

// add joins p to the union, in which a default of deny beats one of keep.
func (u *union) add(p *policy.Policy) {
	all := &u.policy
	all.DenyIn = all.DenyIn || p.DenyIn
	all.DenyOut = all.DenyOut || p.DenyOut
	all.Trusted.Prefixes = append(all.Trusted.Prefixes, p.Trusted.Prefixes...)
	all.Trusted.Spaces = append(all.Trusted.Spaces, p.Trusted.Spaces...)
	all.Ports = append(all.Ports, p.Ports...)
	all.Rules = append(all.Rules, p.Rules...)
	for _, zone := range p.ZonePolicies {
		i := slices.IndexFunc(all.ZonePolicies, func(z policy.ZonePolicy) bool { return z.Name == zone.Name })
		if i < 0 {
			all.ZonePolicies = append(all.ZonePolicies, zone)
		} else if first := all.ZonePolicies[i]; first.String() != zone.String() {
			u.reader.Problems.Add(diag.Problem{File: zone.Origin.File, Line: zone.Origin.Line,
				Cause: fmt.Sprintf("policy %q is also defined at %s", zone.Name, first.Origin), Fix: "rename one of them"})
		}
	}
}

func (u *union) finish(paths []string) (*policy.Policy, []string, error) {
	p := &u.policy
	slices.Sort(p.Trusted.Spaces)
	p.Trusted.Prefixes, p.Trusted.Spaces = policy.SortPrefixes(p.Trusted.Prefixes), slices.Compact(p.Trusted.Spaces)
	if err := p.CheckLimits(); err != nil {
		u.reader.Problems.Add(diag.Problem{File: paths[len(paths)-1], Cause: err.Error()})
	}
	if err := u.reader.Err(); err != nil {
		return nil, nil, err
	}
	if u.options.Host != "" && !u.hasInventory {
		u.reader.Warnings = append(u.reader.Warnings, "--host has no effect, as none of the files is an inventory")
	}
	if len(u.options.Labels) > 0 && !u.usesLabels {
		u.reader.Warnings = append(u.reader.Warnings, "--label has no effect, as none of the files has a nodeSelector with labels")
	}
	return p, u.reader.Warnings, nil
}
