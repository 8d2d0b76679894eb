package lab

import (
	"cmp"
	"fmt"
	"net/netip"
	"testing"
)

// A Firewall is a host's own firewall, beside which Portcullis has to work.
type Firewall string

// The firewalls, named as the backends for them are.
const (
	NFTables  Firewall = "nftables"
	UFW       Firewall = "ufw"
	Firewalld Firewall = "firewalld"
)

// Firewalls returns every firewall, for a test to range over.
func Firewalls() []Firewall { return []Firewall{NFTables, UFW, Firewalld} }

// Options say what a host has. The zero value is a host with no init system,
// Debian's empty nftables ruleset, and portcullis in /usr/local/bin.
type Options struct {
	// Name is the host name, which the client can resolve: host1, host2... by default.
	Name string
	// Firewall is running. The other front ends are not installed; nft always is.
	Firewall Firewall
	// Stopped leaves the firewall installed but neither running nor enabled.
	Stopped bool
	// Systemd boots the host, which can then Reboot.
	Systemd bool
	// Unprivileged boots it in a user namespace, as LXD does. Its cable is plugged
	// in only once it has booted. It needs Systemd.
	Unprivileged bool
	// SSH runs sshd. The client's root can log in as root, and as "ops", who has sudo.
	SSH bool
	// Horizon implies Systemd. It runs apache2 with Debian's default site, and a
	// stand-in for Keystone at KeystoneURL. A charm or ServeHorizon adds the dashboard.
	Horizon bool
	// Snapd implies Systemd, and runs snapd with no store.
	Snapd bool
	// Bare leaves portcullis out.
	Bare bool
	// Disk keeps the host's files on the real disk and not in memory, so that a sync costs.
	Disk bool
}

// A Network is a client, and the hosts on its switch.
type Network struct {
	// Client has no firewall, and portcullis only after Install.
	Client *Machine

	t     testing.TB
	hosts int
}

// New returns a network with only its client.
func New(t testing.TB) *Network {
	t.Helper()
	NeedRoot(t)
	n := &Network{t: t}
	n.Client = n.machine("client", "10.0.0.2", "fd00::2", false)
	check(t, n.Client.Net().AddBridge("eth0"))
	n.Client.addAddresses()
	return n
}

// NewHost returns the only host of a new network.
func NewHost(t testing.TB, options Options) *Machine {
	t.Helper()
	return New(t).Host(options)
}

// Host adds a host to the network, and returns when all that it runs is ready.
func (n *Network) Host(options Options) *Machine {
	n.t.Helper()
	n.hosts++
	number := n.hosts
	if number > 9 {
		n.t.Fatal("a network holds nine hosts")
	}
	name := cmp.Or(options.Name, fmt.Sprint("host", number))
	m := n.machine(name, fmt.Sprint("10.0.0.1", number), fmt.Sprint("fd00::1", number), options.Disk)
	m.number, m.unprivileged = number, options.Unprivileged
	n.Client.Sh(fmt.Sprintf("echo %s %s >>/etc/hosts", m.IPv4, name))
	if !m.unprivileged {
		m.plugIn()
	}
	if !options.Bare {
		m.Install()
	}
	m.provision(options)
	return m
}

// provision takes away the software that the options leave out, and starts the rest.
func (m *Machine) provision(options Options) {
	m.t.Helper()
	var steps, services []string
	firewall := cmp.Or(options.Firewall, NFTables)
	for _, frontEnd := range []Firewall{UFW, Firewalld} {
		if frontEnd != firewall {
			steps = append(steps, "without_"+string(frontEnd))
		}
	}
	want := func(wanted bool, service string) {
		if wanted {
			services = append(services, service)
		}
	}
	want(!options.Stopped, string(firewall))
	want(options.SSH, "ssh")
	want(options.Horizon, "apache")
	want(options.Snapd, "snapd")

	var key string
	if options.SSH {
		key = m.Client.Run(setupPath, "client_key")
		steps = append(steps, "add_operator")
	}
	verb, systemd := "start_", options.Systemd || options.Horizon || options.Snapd
	if systemd {
		verb, steps = "enable_", append(steps, "enable_nothing")
	}
	for _, service := range services {
		steps = append(steps, verb+service)
	}
	m.Feed(key, append([]string{setupPath}, steps...)...)

	if options.Horizon {
		m.everyBoot(m.serveKeystone)
	}
	if systemd {
		m.boot()
	} else if firewall == Firewalld && !options.Stopped {
		m.AwaitFirewalld()
	}
}

// AwaitFirewalld waits for a firewalld that has been started to load its rules,
// which systemd does not.
func (m *Machine) AwaitFirewalld() {
	m.t.Helper()
	// Polling with firewall-cmd would take more processor time than firewalld does to start.
	const name = "org.fedoraproject.FirewallD1"
	const ask = "busctl --auto-start=no call " + name + " /org/fedoraproject/FirewallD1 org.freedesktop.DBus.Properties Get ss " + name + " state"
	Eventually(m.t, func() error { return m.TrySh(ask + " | grep RUNNING").Err() })
}

// cable is the name of the client's end of a host's cable.
func (m *Machine) cable() string { return fmt.Sprint("port", m.number) }

// plugIn connects a host that has no rules yet, and waits until packets flow.
func (m *Machine) plugIn() {
	m.t.Helper()
	check(m.t, m.Client.Net().Connect(m.cable(), m.Net(), "eth0"))
	check(m.t, m.Client.Net().Join(m.cable(), "eth0"))
	m.join(m.Client.IPv4, m.Client.IPv6)
}

// join gives eth0 its addresses and gateways, and waits until those answer.
func (m *Machine) join(gateways ...string) {
	m.t.Helper()
	m.addAddresses()
	for _, gateway := range gateways {
		check(m.t, m.Net().AddGateway(netip.MustParseAddr(gateway)))
		Eventually(m.t, func() error {
			if got := m.Probe("", gateway, "icmp"); got != Open {
				// Or the next try waits a second for the kernel to ask again.
				check(m.t, m.Net().ForgetNeighbours("eth0"))
				return fmt.Errorf("%s pings %s: %s", m.Name, gateway, got)
			}
			return nil
		})
	}
}

func (m *Machine) addAddresses() {
	m.t.Helper()
	check(m.t, m.Net().AddAddress("eth0", netip.MustParsePrefix(m.IPv4+"/24")))
	check(m.t, m.Net().AddAddress("eth0", netip.MustParsePrefix(m.IPv6+"/64")))
}

// Behind returns a new machine on the host's eth1, as a container would be.
// The host forwards for it, and the client routes to it through the host. Call it
// before adding rules that would stop its pings; it does not outlast a Reboot.
func (m *Machine) Behind() *Machine {
	m.t.Helper()
	v4, v6 := fmt.Sprintf("172.17.%d.", m.number), fmt.Sprintf("fd17:%d::", m.number)
	guest := m.network.machine(m.Name+"-guest", v4+"2", v6+"2", false)
	check(m.t, m.Net().Sysctl(map[string]string{"ipv4/ip_forward": "1", "ipv6/conf/all/forwarding": "1"}))
	check(m.t, m.Net().Connect("eth1", guest.Net(), "eth0"))
	for via, inner := range map[string]string{m.IPv4: v4 + "1/24", m.IPv6: v6 + "1/64"} {
		prefix := netip.MustParsePrefix(inner)
		check(m.t, m.Net().AddAddress("eth1", prefix))
		check(m.t, m.Client.Net().AddRoute(prefix.Masked(), netip.MustParseAddr(via)))
	}
	guest.join(v4+"1", v6+"1")
	return guest
}

// OnBridge returns a new machine that is plugged into a bridge that the host has,
// as a tenant's would be. It has these addresses, on a /24 and a /64, and no gateway.
func (m *Machine) OnBridge(bridge, name, ipv4, ipv6 string) *Machine {
	m.t.Helper()
	tenant := m.network.machine(name, ipv4, ipv6, false)
	check(m.t, m.Net().Connect(name, tenant.Net(), "eth0"))
	check(m.t, m.Net().Join(name, bridge))
	tenant.addAddresses()
	return tenant
}
