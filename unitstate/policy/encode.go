package policy

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
)

// A stored policy is the magic bytes, the format's version, the lists, and then
// the fields of Policy in order. A number is a uvarint; a text or a slice is its
// length and then its items; a prefix is its family, its length and its address.
// Hosts refer to a list by its index, so that a shared one is stored once.
//
// Format 2 adds each rule's ICMP types, and allows values that format 1 did not. A
// policy is stored in the oldest format that holds it, so that an older release
// reads all that it can enforce, and asks for an upgrade otherwise.
const (
	magic        = "\x00portcullis policy\x00"
	newestFormat = 2
)

// format returns the oldest format that holds the policy.
func (p *Policy) format() int {
	isNew := func(protocol Protocol) bool {
		return !slices.Contains([]Protocol{AnyProtocol, TCP, UDP, SCTP, ICMP}, protocol)
	}
	for rule := range p.allRules {
		links := rule.Ingress + rule.Egress
		if isNew(rule.Protocol) || len(rule.ICMPTypes) > 0 || strings.Contains(links, "*") || links != "" && rule.Direction != Forward {
			return 2
		}
	}
	for _, zone := range p.ZonePolicies {
		if slices.ContainsFunc(zone.Ports, func(s Service) bool { return isNew(s.Protocol) }) {
			return 2
		}
	}
	return 1
}

// IsEncoded reports whether data begins as a stored policy does. No text file does.
func IsEncoded(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }

// Encode returns the policy as it is stored. Equal policies give equal bytes.
func Encode(p *Policy) []byte {
	e := encoder{data: []byte(magic), index: map[*List]int{}, format: p.format()}
	lists := p.Lists()
	for i, list := range lists {
		e.index[list] = i
	}
	e.number(e.format)
	encodeAll(&e, lists, e.list)
	e.flag(p.DenyIn)
	e.flag(p.DenyOut)
	e.hosts(p.Trusted)
	encodeAll(&e, p.Ports, e.service)
	encodeAll(&e, p.Rules, e.rule)
	encodeAll(&e, p.ZonePolicies, e.zonePolicy)
	return e.data
}

type encoder struct {
	data   []byte
	index  map[*List]int
	format int
}

func encodeAll[T any](e *encoder, items []T, encode func(T)) {
	e.number(len(items))
	for _, item := range items {
		encode(item)
	}
}

func (e *encoder) number(n int) { e.data = binary.AppendUvarint(e.data, uint64(n)) }

func (e *encoder) flag(set bool) {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
}

func (e *encoder) text(text string) {
	e.number(len(text))
	e.data = append(e.data, text...)
}

func (e *encoder) prefix(prefix netip.Prefix) {
	e.data = appendAddr(append(e.data, byte(FamilyOf(prefix.Addr())), byte(prefix.Bits())), prefix.Addr())
}

func (e *encoder) list(list *List) {
	e.text(list.File)
	encodeAll(e, list.Prefixes, e.prefix)
}

func (e *encoder) hosts(hosts Hosts) {
	encodeAll(e, hosts.Prefixes, e.prefix)
	encodeAll(e, hosts.Lists, func(list *List) { e.number(e.index[list]) })
	encodeAll(e, hosts.Names, e.text)
	encodeAll(e, hosts.Spaces, e.text)
}

func (e *encoder) ports(ports PortRange) {
	e.number(int(ports.From))
	e.number(int(ports.To))
}

func (e *encoder) service(service Service) {
	e.text(string(service.Protocol))
	e.ports(service.Ports)
}

func (e *encoder) origin(origin Origin) {
	e.text(origin.File)
	e.number(origin.Line)
}

func (e *encoder) rule(rule Rule) {
	e.text(rule.Name)
	e.origin(rule.Origin)
	e.text(string(rule.Action))
	e.text(string(rule.Direction))
	e.hosts(rule.Source)
	e.hosts(rule.Destination)
	encodeAll(e, rule.Except, e.prefix)
	e.text(rule.Ingress)
	e.text(rule.Egress)
	e.text(string(rule.Protocol))
	encodeAll(e, rule.Ports, e.ports)
	if e.format >= 2 {
		encodeAll(e, texts(rule.ICMPTypes), e.text)
	}
}

func (e *encoder) zonePolicy(zone ZonePolicy) {
	e.text(zone.Name)
	e.origin(zone.Origin)
	e.text(zone.Target)
	e.text(zone.Ingress)
	e.text(zone.Egress)
	encodeAll(e, zone.Ports, e.service)
}
