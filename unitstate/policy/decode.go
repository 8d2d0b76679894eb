package policy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
)

var errDamaged = errors.New("the stored policy is damaged; load the policy files again")

// Decode reads what [Encode] wrote. It refuses a newer format, and any policy
// that is malformed or past the limits.
func Decode(data []byte) (*Policy, error) {
	if !IsEncoded(data) {
		return nil, errDamaged
	}
	d := &decoder{data: data[len(magic):]}
	if d.format = d.number(math.MaxInt32); d.format > newestFormat {
		return nil, fmt.Errorf("the stored policy has format %d, and this portcullis reads up to %d; upgrade portcullis", d.format, newestFormat)
	}
	d.lists = decodeAll(d, MaxAddresses, d.list)
	p := &Policy{
		DenyIn:       d.number(1) == 1,
		DenyOut:      d.number(1) == 1,
		Trusted:      d.hosts(),
		Ports:        decodeAll(d, MaxRules, d.service),
		Rules:        decodeAll(d, MaxRules, d.rule),
		ZonePolicies: decodeAll(d, MaxRules, d.zonePolicy),
	}
	if d.damaged || len(d.data) > 0 {
		return nil, errDamaged
	}
	return p, p.CheckLimits()
}

// decoder reads zero values once it has found damage.
type decoder struct {
	data    []byte
	format  int
	lists   []*List
	damaged bool
}

func (d *decoder) require(valid bool) bool {
	if !valid {
		d.damaged, d.data = true, nil
	}
	return valid
}

func decodeAll[T any](d *decoder, limit int, decode func() T) []T {
	count := d.number(min(limit, len(d.data))) // every item takes at least a byte
	if count == 0 {
		return nil
	}
	items := make([]T, count)
	for i := 0; i < count && !d.damaged; i++ {
		items[i] = decode()
	}
	return items
}

func (d *decoder) number(limit int) int {
	n, size := binary.Uvarint(d.data)
	if !d.require(size > 0 && n <= math.MaxInt32 && int(n) <= limit) {
		return 0
	}
	d.data = d.data[size:]
	return int(n)
}

// take returns the next n bytes, or nil if there are fewer.
func (d *decoder) take(n int) []byte {
	if !d.require(n <= len(d.data)) {
		return nil
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) text() string { return string(d.take(d.number(len(d.data)))) }

func (d *decoder) prefix() netip.Prefix {
	head := d.take(2)
	if head == nil || !d.require(Family(head[0]) == IPv4 || Family(head[0]) == IPv6) {
		return netip.Prefix{}
	}
	addr, _ := netip.AddrFromSlice(d.take(Family(head[0]).Everything().Addr().BitLen() / 8))
	prefix := netip.PrefixFrom(addr, int(head[1]))
	d.require(prefix.IsValid() && prefix == prefix.Masked())
	return prefix
}

func (d *decoder) list() *List {
	list := &List{File: d.text(), Prefixes: decodeAll(d, MaxAddresses, d.prefix)}
	d.require(slices.IsSortedFunc(list.Prefixes, comparePrefixes))
	return list
}

func (d *decoder) listReference() *List {
	if index := d.number(len(d.lists) - 1); !d.damaged {
		return d.lists[index]
	}
	return nil
}

func (d *decoder) name() string {
	text := d.text()
	name, err := ParseName(text)
	d.require(err == nil && name == text)
	return name
}

func (d *decoder) hosts() Hosts {
	return Hosts{
		Prefixes: decodeAll(d, MaxAddresses, d.prefix),
		Lists:    decodeAll(d, MaxLists, d.listReference),
		Names:    decodeAll(d, MaxNames, d.name),
		Spaces:   decodeAll(d, MaxAddresses, d.text),
	}
}

func (d *decoder) ports() PortRange {
	return PortRange{From: uint16(d.number(math.MaxUint16)), To: uint16(d.number(math.MaxUint16))}
}

func (d *decoder) service() Service {
	service := Service{Protocol: Protocol(d.text()), Ports: d.ports()}
	d.require(service.Check() == nil)
	return service
}

func (d *decoder) origin() Origin { return Origin{File: d.text(), Line: d.number(math.MaxInt32)} }

func (d *decoder) rule() Rule {
	rule := Rule{
		Name:        d.text(),
		Origin:      d.origin(),
		Action:      Action(d.text()),
		Direction:   Direction(d.text()),
		Source:      d.hosts(),
		Destination: d.hosts(),
		Except:      decodeAll(d, MaxAddresses, d.prefix),
		Ingress:     d.text(),
		Egress:      d.text(),
		Protocol:    Protocol(d.text()),
		Ports:       decodeAll(d, math.MaxInt32, d.ports),
	}
	if d.format >= 2 {
		rule.ICMPTypes = decodeAll(d, math.MaxInt32, func() ICMPType { return ICMPType(d.text()) })
	}
	d.require(!d.damaged && rule.Check() == nil)
	return rule
}

func (d *decoder) zonePolicy() ZonePolicy {
	zone := ZonePolicy{
		Name:    d.text(),
		Origin:  d.origin(),
		Target:  d.text(),
		Ingress: d.text(),
		Egress:  d.text(),
		Ports:   decodeAll(d, MaxRules, d.service),
	}
	d.require(zone.Check() == nil)
	return zone
}
