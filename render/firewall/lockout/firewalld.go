package lockout

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

const (
	firewalldName    = "org.fedoraproject.FirewallD1"
	firewalldPath    = "/org/fedoraproject/FirewallD1"
	firewalldTimeout = 5 * time.Second
)

// Firewalld asks the running daemon about its zones: their targets, ports,
// protocols, services and plain rich rules.
type Firewalld struct{}

// Name implements FrontEnd.
func (Firewalld) Name() string { return "firewalld" }

// Admits implements FrontEnd. In a zone, a rule that refuses beats one that accepts.
func (Firewalld) Admits(ctx context.Context, c sockets.Connection) (admitted bool) {
	withZones(ctx, func(z zones) {
		matching := slices.DeleteFunc(z.rules(z.of(c)), func(r Rule) bool { return !r.matches(c, "") })
		admitted = len(matching) > 0 && !slices.ContainsFunc(matching, func(r Rule) bool { return !r.Allows })
	})
	return admitted
}

// Allows implements FrontEnd, for the default zone and those that have an interface or a source.
func (Firewalld) Allows(ctx context.Context) (allows []Rule) {
	withZones(ctx, func(z zones) {
		for _, zone := range slices.Compact(slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(z.active)), z.fallback)))) {
			for _, rule := range onlyAllows(z.rules(zone)) {
				rule.Text = fmt.Sprintf("zone %s: %s", zone, rule.Text)
				allows = append(allows, z.bind(zone, rule)...)
			}
		}
	})
	return allows
}

// zones is a connection to firewalld, and what it has bound to each zone.
type zones struct {
	call     func(method string, arguments ...any) *dbus.Call
	active   map[string]map[string][]string
	fallback string // the default zone
}

// withZones calls use unless firewalld does not answer.
func withZones(ctx context.Context, use func(zones)) {
	ctx, cancel := context.WithTimeout(ctx, firewalldTimeout)
	defer cancel()
	conn, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	z := zones{call: func(method string, arguments ...any) *dbus.Call {
		return conn.Object(firewalldName, firewalldPath).CallWithContext(ctx, firewalldName+method, dbus.FlagNoAutoStart, arguments...)
	}}
	if z.call(".getDefaultZone").Store(&z.fallback) == nil && z.call(".zone.getActiveZones").Store(&z.active) == nil {
		use(z)
	}
}

// of picks a zone as firewalld does: by source, then by interface, then the default.
func (z zones) of(c sockets.Connection) string {
	link, chosen := interfaceOf(c.Local.Addr()), z.fallback
	for _, zone := range slices.Sorted(maps.Keys(z.active)) {
		if slices.ContainsFunc(z.sources(zone), func(source netip.Prefix) bool { return source.Contains(c.Remote.Addr()) }) {
			return zone
		}
		if slices.Contains(z.active[zone]["interfaces"], link) {
			chosen = zone
		}
	}
	return chosen
}

// sources leaves out ipsets and MAC addresses.
func (z zones) sources(zone string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, source := range z.active[zone]["sources"] {
		if prefix, err := policy.ParsePrefix(source); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// bind returns a zone's rule once for each way in which a packet can fall in that zone.
func (z zones) bind(zone string, rule Rule) []Rule {
	var bound []Rule
	if zone == z.fallback {
		bound = append(bound, rule)
	}
	for _, link := range z.active[zone]["interfaces"] {
		onLink := rule
		onLink.Ingress = link
		bound = append(bound, onLink)
	}
	for _, source := range z.sources(zone) {
		fromSource := rule
		if source.Bits() > rule.Source.Bits() {
			fromSource.Source = source
		}
		if !rule.Source.IsValid() || rule.Source.Overlaps(source) {
			bound = append(bound, fromSource)
		}
	}
	return bound
}

type settings map[string]dbus.Variant

// settings returns none if firewalld does not answer.
func (z zones) settings(method, name string) settings {
	var s map[string]dbus.Variant
	_ = z.call(method, name).Store(&s)
	return s
}

func (z zones) rules(zone string) []Rule {
	s := z.settings(".zone.getZoneSettings2", zone)
	rules := s.opened()
	if setting[string](s, "target") == "ACCEPT" {
		rules = append(rules, Rule{Text: "target ACCEPT", Allows: true, Direction: policy.In})
	}
	for _, name := range setting[[]string](s, "services") {
		rules = append(rules, z.service(name)...)
	}
	for _, text := range setting[[]string](s, "rules_str") {
		rules = append(rules, parseRichRule(text, z.service)...)
	}
	return rules
}

// service returns the rules that a service stands for, with those of the services that it includes.
func (z zones) service(name string) []Rule {
	var rules []Rule
	for names, i := []string{name}, 0; i < len(names); i++ {
		s := z.settings(".getServiceSettings2", names[i])
		for _, rule := range s.opened() {
			rule.Text = "service " + name
			rules = append(rules, rule)
		}
		names = append(names, slices.DeleteFunc(setting[[]string](s, "includes"), func(included string) bool { return slices.Contains(names, included) })...)
	}
	return rules
}

// opened returns a rule for each of the ports and protocols that a zone or a service lists.
func (s settings) opened() []Rule {
	var rules []Rule
	add := func(text, protocolName string, ports ...policy.PortRange) {
		if protocol, err := policy.ParseProtocol(protocolName); err == nil {
			rules = append(rules, Rule{Text: text, Allows: true, Direction: policy.In, Protocol: protocol, Ports: ports})
		}
	}
	for _, port := range setting[[]firewalldPort](s, "ports") {
		if ports, err := policy.ParsePortRange(port.Range); err == nil {
			add("port "+port.Range+"/"+port.Protocol, port.Protocol, ports)
		}
	}
	for _, protocol := range setting[[]string](s, "protocols") {
		add("protocol "+protocol, protocol)
	}
	return rules
}

// setting returns the zero value for a key that firewalld left out.
func setting[T string | []string | []firewalldPort](s settings, key string) T {
	var value T
	if variant, ok := s[key]; ok {
		_ = variant.Store(&value)
	}
	return value
}

type firewalldPort struct{ Range, Protocol string }

// parseRichRule returns no rule for one that it does not wholly understand.
func parseRichRule(text string, service func(name string) []Rule) []Rule {
	rule, services := Rule{Text: text, Direction: policy.In}, []Rule(nil)
	var element string
	for word := range strings.FieldsSeq(text) {
		key, value, isSetting := strings.Cut(word, "=")
		value = strings.Trim(value, `"`)
		var err error
		switch {
		case word == "accept", word == "drop", word == "reject":
			if rule.Allows = word == "accept"; services == nil {
				return []Rule{rule}
			}
			for i, part := range services {
				services[i] = rule
				services[i].Protocol, services[i].Ports = part.Protocol, part.Ports
			}
			return services
		case element == "log" && word != "limit": // its prefix may have spaces
		case !isSetting:
			if element = word; !slices.Contains([]string{"rule", "source", "destination", "service", "port", "protocol", "log", "limit"}, word) {
				return nil
			}
		case element == "limit", key == "priority":
		case key == "family":
			if rule.Source = policy.IPv4.Everything(); value == "ipv6" {
				rule.Source = policy.IPv6.Everything()
			}
		case element == "source":
			rule.Source, err = policy.ParsePrefix(value)
		case element == "destination":
			rule.Destination, err = policy.ParsePrefix(value)
		case element == "service":
			services = append([]Rule{}, service(value)...)
		case key == "protocol", element == "protocol":
			rule.Protocol, err = policy.ParseProtocol(value)
		default:
			rule.Ports = make([]policy.PortRange, 1)
			rule.Ports[0], err = policy.ParsePortRange(value)
		}
		if err != nil {
			return nil
		}
	}
	return nil
}
