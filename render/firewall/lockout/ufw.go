package lockout

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/policy"
)

// UFW reads the rules that were added with the ufw command, and its default.
type UFW struct{ Root disk.Root }

// Name implements FrontEnd.
func (UFW) Name() string { return "ufw" }

// Admits implements FrontEnd.
func (u UFW) Admits(_ context.Context, c sockets.Connection) bool {
	if u.setting("/etc/ufw/ufw.conf", "ENABLED") == "no" {
		return true
	}
	file := "/etc/ufw/user.rules"
	if c.Remote.Addr().Is6() {
		file = "/etc/ufw/user6.rules"
	}
	rules, _ := u.Root.ReadFile(file)
	if admitted, decided := firstUFWMatch(string(rules), c, interfaceOf(c.Local.Addr())); decided {
		return admitted
	}
	return u.setting("/etc/default/ufw", "DEFAULT_INPUT_POLICY") == "accept"
}

func (u UFW) setting(path, key string) string {
	text, _ := u.Root.ReadFile(path)
	var value string
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), key+"="); ok {
			value = strings.ToLower(strings.Trim(rest, `"'`))
		}
	}
	return value
}

// firstUFWMatch finds the first rule that applies to c. ufw records each as
//
//	### tuple ### ACTION PROTOCOL DPORTS DESTINATION SPORTS SOURCE [DAPP SAPP] DIRECTION[_INTERFACE] [comment=HEX]
func firstUFWMatch(rules string, c sockets.Connection, link string) (admitted, decided bool) {
	for line := range strings.Lines(rules) {
		tuple, ok := strings.CutPrefix(line, "### tuple ### ")
		tuple, _, _ = strings.Cut(tuple, " comment=")
		f := strings.Fields(tuple)
		if !ok || len(f) < 7 || strings.HasPrefix(f[0], "route:") {
			continue
		}
		direction := f[len(f)-1]
		if (direction == "in" || direction == "in_"+link) && (f[1] == "any" || f[1] == "tcp") &&
			ufwEndMatches(f[2], f[3], c.Local) && ufwEndMatches(f[4], f[5], c.Remote) {
			return strings.HasPrefix(f[0], "allow") || strings.HasPrefix(f[0], "limit"), true
		}
	}
	return false, false
}

func ufwEndMatches(ports, network string, end netip.AddrPort) bool {
	return networkHolds(network, end.Addr()) && (ports == "any" ||
		slices.ContainsFunc(strings.Split(ports, ","), func(r string) bool {
			return rangeHolds(strings.Replace(r, ":", "-", 1), end.Port())
		}))
}

func networkHolds(text string, address netip.Addr) bool {
	prefix, err := policy.ParsePrefix(text)
	return err == nil && prefix.Contains(address)
}

func rangeHolds(text string, port uint16) bool {
	r, err := policy.ParsePortRange(text)
	return err == nil && r.Contains(port)
}

// interfaceOf names the interface that has a local address, or returns "".
func interfaceOf(address netip.Addr) string {
	links, _ := net.Interfaces()
	for _, link := range links {
		assigned, _ := link.Addrs()
		for _, a := range assigned {
			if network, ok := a.(*net.IPNet); ok && network.IP.Equal(address.AsSlice()) {
				return link.Name
			}
		}
	}
	return ""
}
