package policy

import (
	"cmp"
	"container/heap"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
)

// Compile merges a policy's rules into few matches over disjoint sets, in time
// n log n.
//
// Cutting crossing rules into disjoint pieces could square their number, so
// Compile never does. A large set of addresses stays whole, in one match for all
// of its ports. Small ones are gathered by port range, and port ranges that do
// not overlap share a set of boxes.
func Compile(p *Policy, bindings Bindings) *Sets {
	sets := &Sets{In: Chain{Closed: p.DenyIn}, Out: Chain{Closed: p.DenyOut}, Named: map[NamedRule][]Match{}}
	counted, _ := p.NamedRules()
	for _, named := range counted {
		sets.Named[named] = nil
	}
	for _, family := range []Family{IPv4, IPv6} {
		c := compiler{
			family: family, bindings: bindings,
			fromLists: map[listUse]*AddressSet{}, groups: map[groupKey]*group{},
		}
		for rule := range p.allRules {
			if _, isCounted := sets.Named[rule.named()]; isCounted {
				c.add(rule, "", rule.Name)
			} else {
				c.add(rule, "")
			}
		}
		for _, key := range slices.SortedFunc(maps.Keys(c.groups), groupKey.compare) {
			if key.name != "" {
				named := NamedRule{key.name, key.direction, key.action}
				sets.Named[named] = append(sets.Named[named], c.groups[key].matches()...)
				continue
			}
			matches := sets.Chain(key.direction).field(key.action)
			*matches = append(*matches, c.groups[key].matches()...)
		}
	}
	return sets
}

// Chain returns the chain for a direction.
func (s *Sets) Chain(direction Direction) *Chain {
	switch direction {
	case Out:
		return &s.Out
	case Forward:
		return &s.Forward
	default:
		return &s.In
	}
}

func (c *Chain) field(action Action) *[]Match {
	switch action {
	case Allow:
		return &c.Allow
	case Reject:
		return &c.Reject
	default:
		return &c.Deny
	}
}

// compiler sorts the rules of one family into groups.
type compiler struct {
	family    Family
	bindings  Bindings
	fromLists map[listUse]*AddressSet // so that a shared list is worked on once
	groups    map[groupKey]*group
}

// listUse is a list with some addresses taken out.
type listUse struct {
	list   *List
	except string
}

func useOf(list *List, except []netip.Prefix) listUse {
	return listUse{list, strings.Join(texts(except), ",")}
}

// groupKey is what rules must have in common to share a match.
type groupKey struct {
	direction Direction
	action    Action
	kind
	ingress, egress string
	local           string
	name            string // empty in the groups that decide verdicts
}

func (k groupKey) compare(other groupKey) int {
	return cmp.Or(
		cmp.Compare(k.direction, other.direction), cmp.Compare(k.action, other.action),
		cmp.Compare(k.protocol, other.protocol), cmp.Compare(k.icmpType, other.icmpType), cmp.Compare(k.ingress, other.ingress),
		cmp.Compare(k.egress, other.egress), cmp.Compare(k.local, other.local), cmp.Compare(k.name, other.name))
}

// add puts a rule into its groups, once for each of some names.
func (c *compiler) add(rule *Rule, names ...string) {
	remote, local := rule.Sides()
	remotes := c.parts(remote, rule.Except)
	for _, localSet := range c.parts(local, nil) {
		for _, kind := range rule.kinds(c.family) {
			for _, name := range names {
				key := groupKey{rule.Direction, rule.Action, kind, rule.Ingress, rule.Egress, localSet.ID, name}
				g := c.groups[key]
				if g == nil {
					g = &group{remotes: map[string]*remotePorts{}, common: Match{
						Family: c.family, Ingress: rule.Ingress, Egress: rule.Egress,
						Protocol: kind.protocol, ICMPType: kind.icmpType, Local: nilIfAll(localSet),
					}}
					c.groups[key] = g
				}
				g.add(remotes, rule.Ports)
			}
		}
	}
}

// parts returns sets whose union is hosts without except: one for each list, and one for the rest.
func (c *compiler) parts(hosts Hosts, except []netip.Prefix) []*AddressSet {
	holes := c.family.ranges(except)
	build := func(prefixes []netip.Prefix) *AddressSet {
		if ranges := subtract(c.family.ranges(prefixes), holes); len(ranges) > 0 {
			return newAddressSet(ranges)
		}
		return nil
	}
	unlisted := c.bindings.unlisted(hosts)
	if hosts.IsZero() {
		unlisted = []netip.Prefix{c.family.Everything()}
	}
	parts := []*AddressSet{build(unlisted)}
	for _, list := range hosts.Lists {
		use := useOf(list, except)
		if _, built := c.fromLists[use]; !built {
			c.fromLists[use] = build(list.Prefixes)
		}
		parts = append(parts, c.fromLists[use])
	}
	return slices.DeleteFunc(parts, func(set *AddressSet) bool { return set == nil })
}

// nilIfAll returns set, or nil if it holds its whole family.
func nilIfAll(set *AddressSet) *AddressSet {
	if first := set.Ranges[0]; first.From().IsUnspecified() && !first.To().Next().IsValid() {
		return nil
	}
	return set
}

// group is rules that differ only in their remote addresses and ports.
type group struct {
	common  Match
	remotes map[string]*remotePorts // by the set's ID
}

// remotePorts is a set of remote addresses and the ports that rules pair it with.
type remotePorts struct {
	set      *AddressSet
	ports    []PortRange
	allPorts bool
}

func (g *group) add(remotes []*AddressSet, ports []PortRange) {
	for _, set := range remotes {
		r := g.remotes[set.ID]
		if r == nil {
			r = &remotePorts{set: set}
			g.remotes[set.ID] = r
		}
		r.ports = append(r.ports, ports...)
		r.allPorts = r.allPorts || len(ports) == 0
	}
}

const (
	// maxBoxes is the most boxes that one set of addresses may become. Past it, the set gets a match of its own.
	maxBoxes = 256
	// boxesPerSet bounds a set of boxes, as the kernel takes quadratic time to fill one.
	boxesPerSet = 4096
)

func (g *group) matches() []Match {
	var matches []Match
	own := func(set *AddressSet, ports []PortRange) {
		match := g.common
		match.Remote, match.Ports = nilIfAll(set), ports
		matches = append(matches, match)
	}

	var onAllPorts []netipx.IPRange
	byPorts := map[PortRange][]netipx.IPRange{}
	for _, id := range slices.Sorted(maps.Keys(g.remotes)) {
		r := g.remotes[id]
		ports := mergePorts(r.ports)
		switch {
		case r.allPorts && len(r.set.Ranges) > maxBoxes:
			own(r.set, nil)
		case r.allPorts:
			onAllPorts = append(onAllPorts, r.set.Ranges...)
		case len(g.remotes) == 1 || nilIfAll(r.set) == nil || len(r.set.Ranges)*len(ports) > maxBoxes:
			own(r.set, ports)
		default:
			for _, port := range ports {
				byPorts[port] = append(byPorts[port], r.set.Ranges...)
			}
		}
	}
	if len(onAllPorts) > 0 {
		own(newAddressSet(mergeRanges(onAllPorts)), nil)
	}

	var boxed []PortRange
	for _, port := range slices.SortedFunc(maps.Keys(byPorts), PortRange.Compare) {
		if byPorts[port] = mergeRanges(byPorts[port]); len(byPorts[port]) > maxBoxes {
			own(newAddressSet(byPorts[port]), []PortRange{port})
		} else {
			boxed = append(boxed, port)
		}
	}
	for _, layer := range disjointLayers(boxed) {
		if len(layer) == 1 {
			own(newAddressSet(byPorts[layer[0]]), layer)
			continue
		}
		var boxes []Box
		for _, port := range layer {
			boxes = appendBoxes(boxes, byPorts[port], port)
		}
		for part := range slices.Chunk(boxes, boxesPerSet) {
			match := g.common
			match.Boxes = newBoxSet(part)
			matches = append(matches, match)
		}
	}
	return matches
}

func appendBoxes(boxes []Box, addresses []netipx.IPRange, ports PortRange) []Box {
	for _, r := range addresses {
		boxes = append(boxes, Box{r, ports})
	}
	return boxes
}

// disjointLayers deals sorted port ranges into the fewest layers in which none overlap.
func disjointLayers(ranges []PortRange) [][]PortRange {
	var layers layerHeap
	for _, r := range ranges {
		if len(layers) > 0 && layers.end(0) < r.From {
			layers[0] = append(layers[0], r)
			heap.Fix(&layers, 0)
		} else {
			heap.Push(&layers, []PortRange{r})
		}
	}
	return layers
}

// layerHeap keeps the layer that ends soonest on top.
type layerHeap [][]PortRange

func (h *layerHeap) end(i int) uint16   { return (*h)[i][len((*h)[i])-1].To }
func (h *layerHeap) Len() int           { return len(*h) }
func (h *layerHeap) Less(i, j int) bool { return h.end(i) < h.end(j) }
func (h *layerHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *layerHeap) Push(layer any)     { *h = append(*h, layer.([]PortRange)) }

func (h *layerHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
