package policyfile

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"portcullis/unitstate/policy"
)

// Document is a policy in Portcullis's own format. Encoded as YAML, it is
// a file that [Read] takes back to the same policy, with no other file beside it.
type Document struct {
	Default    string   `json:"default,omitempty" yaml:"default,omitempty"`
	DefaultOut string   `json:"default-out,omitempty" yaml:"default-out,omitempty"`
	Trusted    []string `json:"trusted,omitempty" yaml:"trusted,omitempty"`
	Ports      []string `json:"ports,omitempty" yaml:"ports,omitempty,flow"`
	// Rules is never nil, so that the empty policy is not an empty file.
	Rules        []ruleEntry                `json:"rules" yaml:"rules"`
	ZonePolicies map[string]zonePolicyEntry `json:"firewalld-policies,omitempty" yaml:"firewalld-policies,omitempty"`
	Lists        map[string]listEntry       `json:"lists,omitempty" yaml:"lists,omitempty"`
}

type ruleEntry struct {
	Name            string            `json:"name,omitempty" yaml:"name,omitempty"`
	Action          policy.Action     `json:"action" yaml:"action"`
	Direction       policy.Direction  `json:"direction,omitempty" yaml:"direction,omitempty"`
	Ingress         string            `json:"ingress,omitempty" yaml:"ingress,omitempty"`
	Egress          string            `json:"egress,omitempty" yaml:"egress,omitempty"`
	Source          []string          `json:"source,omitempty" yaml:"source,omitempty,flow"`
	SourceFile      []string          `json:"source-file,omitempty" yaml:"source-file,omitempty,flow"`
	Destination     []string          `json:"destination,omitempty" yaml:"destination,omitempty,flow"`
	DestinationFile []string          `json:"destination-file,omitempty" yaml:"destination-file,omitempty,flow"`
	Except          []string          `json:"except,omitempty" yaml:"except,omitempty,flow"`
	Protocol        policy.Protocol   `json:"protocol,omitempty" yaml:"protocol,omitempty"`
	Port            []string          `json:"port,omitempty" yaml:"port,omitempty,flow"`
	ICMPType        []policy.ICMPType `json:"icmp-type,omitempty" yaml:"icmp-type,omitempty,flow"`
}

type zonePolicyEntry struct {
	Target  string    `json:"target" yaml:"target"`
	Ingress zoneEntry `json:"ingress" yaml:"ingress,flow"`
	Egress  zoneEntry `json:"egress" yaml:"egress,flow"`
	Ports   []string  `json:"ports,omitempty" yaml:"ports,omitempty,flow"`
}

type zoneEntry struct {
	Name string `json:"name" yaml:"name"`
}

// listEntry holds its addresses as one text, which takes far less memory to read than a YAML list.
type listEntry struct {
	// File is set if the list's key had to differ from its file's name.
	File      string `json:"file,omitempty" yaml:"file,omitempty"`
	Addresses string `json:"addresses" yaml:"addresses"`
}

// NewDocument returns the document that describes a policy.
func NewDocument(p *policy.Policy) Document {
	d := Document{
		Trusted: addressTexts(p.Trusted), Ports: texts(p.Ports), Rules: []ruleEntry{},
		ZonePolicies: map[string]zonePolicyEntry{}, Lists: map[string]listEntry{},
	}
	if p.DenyIn {
		d.Default = string(policy.Deny)
	}
	if p.DenyOut {
		d.DefaultOut = string(policy.Deny)
	}
	keys := map[*policy.List]string{}
	for _, list := range p.Lists() {
		keys[list] = d.addList(list)
	}
	for i := range p.Rules {
		d.Rules = append(d.Rules, newRuleEntry(&p.Rules[i], keys))
	}
	for _, zone := range p.ZonePolicies {
		d.ZonePolicies[zone.Name] = zonePolicyEntry{zone.Target, zoneEntry{zone.Ingress}, zoneEntry{zone.Egress}, texts(zone.Ports)}
	}
	return d
}

// addList returns the key that it gave the list. Files in different folders may have one name.
func (d *Document) addList(list *policy.List) string {
	key, entry := list.File, listEntry{Addresses: lines(list.Prefixes)}
	for n := 2; d.Lists[key].Addresses != "" || key == "<<"; n++ { // YAML gives "<<" a meaning of its own
		key, entry.File = fmt.Sprintf("%s-%d", list.File, n), list.File
	}
	d.Lists[key] = entry
	return key
}

func newRuleEntry(rule *policy.Rule, keys map[*policy.List]string) ruleEntry {
	listKeys := func(hosts policy.Hosts) (names []string) {
		for _, list := range hosts.Lists {
			names = append(names, keys[list])
		}
		return names
	}
	entry := ruleEntry{
		Name: rule.Name, Action: rule.Action, Direction: rule.Direction, Ingress: rule.Ingress, Egress: rule.Egress,
		Source: addressTexts(rule.Source), SourceFile: listKeys(rule.Source),
		Destination: addressTexts(rule.Destination), DestinationFile: listKeys(rule.Destination),
		Except:   addressTexts(policy.Hosts{Prefixes: rule.Except}),
		Protocol: rule.Protocol, Port: texts(rule.Ports), ICMPType: rule.ICMPTypes,
	}
	switch rule.Direction {
	case policy.In:
		entry.Direction = ""
	case policy.Forward:
		entry.Ingress, entry.Egress = cmp.Or(rule.Ingress, "any"), cmp.Or(rule.Egress, "any")
	case policy.Out:
	}
	return entry
}

// addressTexts returns all of hosts but its lists.
func addressTexts(hosts policy.Hosts) []string {
	var items []string
	for _, prefix := range hosts.Prefixes {
		items = append(items, prefixText(prefix))
	}
	for _, name := range hosts.Names {
		if name == "any" {
			name += "." // or it would stand for every address
		}
		items = append(items, name)
	}
	return append(items, hosts.Spaces...)
}

func lines(prefixes []netip.Prefix) string {
	var text strings.Builder
	for _, prefix := range prefixes {
		text.WriteString(prefixText(prefix) + "\n")
	}
	return text.String()
}

// prefixText never ends in a colon, which would count towards the limit on a file's keys.
func prefixText(prefix netip.Prefix) string {
	if text := policy.FormatPrefix(prefix); !strings.HasSuffix(text, ":") {
		return text
	}
	return prefix.String()
}

func texts[T fmt.Stringer](values []T) []string {
	var items []string
	for _, value := range values {
		items = append(items, value.String())
	}
	return items
}
