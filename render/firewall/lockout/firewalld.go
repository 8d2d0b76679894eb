package lockout

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"portcullis/render/firewall/sockets"
)

const (
	firewalldName    = "org.fedoraproject.FirewallD1"
	firewalldPath    = "/org/fedoraproject/FirewallD1"
	firewalldTimeout = 5 * time.Second
)

// Firewalld asks the running daemon about the zone that a connection falls in:
// its target, ports, services and plain rich rules.
type Firewalld struct{}

// Name implements FrontEnd.
func (Firewalld) Name() string { return "firewalld" }

// Admits implements FrontEnd.
func (Firewalld) Admits(ctx context.Context, c sockets.Connection) bool {
	ctx, cancel := context.WithTimeout(ctx, firewalldTimeout)
	defer cancel()
	conn, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	call := func(method, argument string) *dbus.Call {
		daemon := conn.Object(firewalldName, firewalldPath)
		if argument == "" {
			return daemon.CallWithContext(ctx, firewalldName+method, dbus.FlagNoAutoStart)
		}
		return daemon.CallWithContext(ctx, firewalldName+method, dbus.FlagNoAutoStart, argument)
	}

	var (
		zone     string
		active   map[string]map[string][]string
		settings map[string]dbus.Variant
	)
	if call(".getDefaultZone", "").Store(&zone) != nil || call(".zone.getActiveZones", "").Store(&active) != nil ||
		call(".zone.getZoneSettings2", zoneOf(c, active, zone)).Store(&settings) != nil {
		return false
	}
	serves := func(name string) bool {
		var service map[string]dbus.Variant
		return call(".getServiceSettings2", name).Store(&service) == nil && listsPort(service, c)
	}
	admitted := setting[string](settings, "target") == "ACCEPT" || listsPort(settings, c) ||
		slices.ContainsFunc(setting[[]string](settings, "services"), serves)
	for _, rule := range setting[[]string](settings, "rules_str") {
		switch richRuleAction(rule, c, serves) {
		case "accept":
			admitted = true
		case "drop", "reject":
			return false
		}
	}
	return admitted
}

// zoneOf picks a zone as firewalld does: by source, then by interface, then the default.
func zoneOf(c sockets.Connection, active map[string]map[string][]string, fallback string) string {
	link := interfaceOf(c.Local.Addr())
	for _, zone := range slices.Sorted(maps.Keys(active)) {
		if slices.ContainsFunc(active[zone]["sources"], func(source string) bool { return networkHolds(source, c.Remote.Addr()) }) {
			return zone
		}
		if slices.Contains(active[zone]["interfaces"], link) {
			fallback = zone
		}
	}
	return fallback
}

// setting returns the zero value for a key that firewalld left out.
func setting[T string | []string | []firewalldPort](settings map[string]dbus.Variant, key string) T {
	var value T
	if variant, ok := settings[key]; ok {
		_ = variant.Store(&value)
	}
	return value
}

type firewalldPort struct{ Range, Protocol string }

func listsPort(settings map[string]dbus.Variant, c sockets.Connection) bool {
	return slices.ContainsFunc(setting[[]firewalldPort](settings, "ports"), func(p firewalldPort) bool {
		return p.Protocol == "tcp" && rangeHolds(p.Range, c.Local.Port())
	})
}

// richRuleAction returns the action of a rule that is known to match c, or "".
func richRuleAction(rule string, c sockets.Connection, serves func(service string) bool) string {
	var element string
	for word := range strings.FieldsSeq(rule) {
		key, value, isSetting := strings.Cut(word, "=")
		value = strings.Trim(value, `"`)
		matches := true
		switch {
		case word == "accept", word == "drop", word == "reject":
			return word
		case !isSetting:
			element = word
			matches = slices.Contains([]string{"rule", "source", "destination", "service", "port", "log", "limit"}, word)
		case element == "log", element == "limit", key == "priority":
		case key == "family":
			matches = (value == "ipv6") == c.Remote.Addr().Is6()
		case element == "source":
			matches = networkHolds(value, c.Remote.Addr())
		case element == "destination":
			matches = networkHolds(value, c.Local.Addr())
		case element == "service":
			matches = serves(value)
		case key == "protocol":
			matches = value == "tcp"
		default:
			matches = rangeHolds(value, c.Local.Port())
		}
		if !matches {
			break
		}
	}
	return ""
}
