// Package inventory reads Cargoship inventories: the firewall policy of each
// host, and how to reach it over SSH.
package inventory

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"portcullis/render/firewall/policyfile/rulespec"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

// localName is the name of a "localhost" entry that has no other.
const localName = "localhost"

// Inventory is the hosts of one cluster.
type Inventory struct {
	File  string
	Hosts []Host // in the order written; never empty

	trusted []netip.Prefix // by every host, beside the other hosts
}

// Host is one machine of an inventory.
type Host struct {
	// Name is its hostname or, lacking that, its address. It is unique in the inventory.
	Name   string
	Origin policy.Origin
	// SSH is nil if the inventory gives no way to reach the host over SSH.
	SSH *SSH
	// Local is set for the machine that reads the inventory.
	Local bool

	private  netip.Addr // what the other hosts trust; zero if it is not known
	settings settings
}

// Read reads the inventory in the file at path, and reports all of its problems
// at once. The warnings name hosts that the others cannot trust.
func Read(path string) (inventory *Inventory, warnings []string, err error) {
	data, err := rulespec.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	var reader rulespec.Reader
	for _, document := range reader.Documents(path, data) {
		switch {
		case inventory != nil:
			document.Fail("the file has a second document", "keep one inventory in a file")
		case Is(document):
			inventory = Parse(&reader, document)
		default:
			document.Fail("this is not a Cargoship inventory", `list the machines under "spec.hosts"`)
		}
	}
	if err := reader.Err(); err != nil {
		return nil, nil, err
	}
	for _, host := range inventory.Hosts {
		if err := inventory.Policy(host).CheckLimits(); err != nil {
			return nil, nil, fmt.Errorf("%s: host %q: %w", host.Origin, host.Name, err)
		}
	}
	return inventory, reader.Warnings, nil
}

// Is reports whether a document claims to be an inventory: by its kind or, with none, by having a spec.
func Is(document yamlnode.Node) bool {
	if kind := rulespec.Peek(document, "kind"); kind != nil {
		return strings.EqualFold(kind.Value, "Cluster") || strings.EqualFold(kind.Value, "ZarfCluster")
	}
	return rulespec.Peek(document, "spec") != nil
}

// Parse reads an inventory's document. The result is valid only if the reader has no problems.
func Parse(reader *rulespec.Reader, document yamlnode.Node) *Inventory {
	known := len(reader.Problems)
	spec := rulespec.Fields(rulespec.Fields(document, "apiVersion", "kind", "metadata", "spec")["spec"], "config", "hosts")
	config := rulespec.Fields(spec["config"], "profiles", "trustedSources", "cluster-cidr", "service-cidr",
		"loadbalancer", "tlsSan", "registries", "values", "type")
	profiles := readProfiles(reader, config["profiles"])

	inventory := &Inventory{File: document.File(), trusted: trustedNetworks(reader, document, config)}
	entries := spec["hosts"].List()
	lines := map[string]int{}
	for _, entry := range entries {
		host := readHost(reader, entry, profiles, len(entries) > 1)
		if _, taken := lines[strings.ToLower(host.Name)]; taken && host.SSH != nil && host.Name == host.SSH.Address && host.SSH.Port != 0 {
			host.Name = net.JoinHostPort(host.Name, strconv.Itoa(int(host.SSH.Port))) // it is on a forwarded port
		}
		if line, taken := lines[strings.ToLower(host.Name)]; taken && host.Name != "" {
			entry.Fail(fmt.Sprintf("host %q is also on line %d", host.Name, line), `give each host its own "hostname"`)
		}
		lines[strings.ToLower(host.Name)] = entry.Line()
		inventory.Hosts = append(inventory.Hosts, host)
	}
	if len(entries) == 0 && len(reader.Problems) == known {
		document.Fail("the inventory has no hosts", `list the machines under "spec.hosts"`)
	}
	return inventory
}

// trustedNetworks returns what every host trusts beside the other hosts. Cargoship takes the pod and
// service networks from its package rather than the inventory, so they default to those of K3s and RKE2.
func trustedNetworks(reader *rulespec.Reader, document yamlnode.Node, config map[string]yamlnode.Node) []netip.Prefix {
	trusted := reader.Prefixes(config["trustedSources"])
	var keys, implied []string
	for _, network := range []struct{ key, usual string }{{"cluster-cidr", "10.42.0.0/16"}, {"service-cidr", "10.43.0.0/16"}} {
		if node := config[network.key]; node.Present() {
			trusted = append(trusted, reader.Prefixes(node)...)
		} else {
			trusted = append(trusted, netip.MustParsePrefix(network.usual))
			keys, implied = append(keys, strconv.Quote(network.key)), append(implied, network.usual)
		}
	}
	if len(implied) > 0 {
		reader.Warn(document, fmt.Sprintf("the inventory implies trust in %s, which K3s and RKE2 give to pods and services", strings.Join(implied, " and ")),
			fmt.Sprintf(`set %s under "spec.config" to the cluster's own, or to [] for none`, strings.Join(keys, " and ")))
	}
	return trusted
}

// isLocal reads "localhost", which is a boolean or, in earlier inventories, a mapping with "enabled".
func isLocal(node yamlnode.Node) bool {
	if node.IsMap() {
		node = rulespec.Fields(node, "enabled")["enabled"]
	}
	return node.Bool()
}

func readHost(reader *rulespec.Reader, node yamlnode.Node, profiles profiles, hasPeers bool) Host {
	fields := rulespec.Fields(node, "hostname", "privateAddress", "privateInterface", "profile", "role", "host",
		"ssh", "openSSH", "localhost", "winRM", "engine", "environment", "files", "binaryPath", "dataDir", "installPath", "kubeletRootDir",
		"ports", "policy", "labels", "taints") // early inventories have these outside "host" and "engine"
	host := Host{
		Name:     strings.TrimSpace(fields["hostname"].Text()),
		Origin:   rulespec.OriginOf(node),
		SSH:      readConnection(reader, fields["ssh"], fields["openSSH"]),
		Local:    isLocal(fields["localhost"]),
		settings: readSettings(reader, fields["host"]),
	}
	host.settings.ports = append(host.settings.ports, reader.Services(fields["ports"])...)
	host.settings.zonePolicies = append(host.settings.zonePolicies, reader.ZonePolicies(fields["policy"])...)
	host.settings = host.settings.over(profiles.selected(fields["profile"], fields["role"]))

	address := strings.TrimSpace(fields["privateAddress"].Text())
	var err error
	if host.private, err = netip.ParseAddr(address); address != "" && err != nil {
		fields["privateAddress"].Fail(fmt.Sprintf("privateAddress %q is not an address", address), "write one such as 10.0.0.1")
	} else if address == "" {
		address = loginAddress(host, fields["winRM"])
		host.private, _ = netip.ParseAddr(address) // a name leaves it unknown
	}
	host.private = host.private.Unmap().WithZone("")

	if host.Name = cmp.Or(host.Name, address); host.Name == "" && host.Local {
		host.Name = localName
	}
	switch {
	case host.Name == "" && (node.IsMap() || node.IsNull()):
		node.Fail("the host has no name", `give it a "hostname"`)
	case hasPeers && !host.private.IsValid():
		reader.Warn(node, fmt.Sprintf("host %q has no IP address here, so the other hosts do not trust it", host.Name), `give it a "privateAddress"`)
	}
	return host
}

// loginAddress returns the address or name that a host is reached at, or "".
func loginAddress(host Host, winRM yamlnode.Node) string {
	if host.SSH != nil {
		return host.SSH.Address
	}
	fields, _ := winRM.Pick("address")
	return strings.TrimSpace(fields["address"].Text())
}

// Own returns the entry of the machine that reads the inventory: the one with its
// hostname or, failing that, the only one that is marked "localhost".
func (inv *Inventory) Own(hostname string) (Host, error) {
	host, err := inv.Find(hostname)
	local := slices.DeleteFunc(slices.Clone(inv.Hosts), func(h Host) bool { return !h.Local })
	if err != nil && len(local) == 1 {
		return local[0], nil
	}
	return host, err
}

// Find returns the host with this hostname or address, in any letter case.
// Failing that, a short name matches the one host whose full name it begins, and the other way round.
func (inv *Inventory) Find(name string) (Host, error) {
	short := func(name string) string {
		if _, err := netip.ParseAddr(name); err == nil {
			return name
		}
		first, _, _ := strings.Cut(name, ".")
		return first
	}
	for _, matches := range []func(Host) bool{
		func(h Host) bool { return strings.EqualFold(h.Name, name) },
		func(h Host) bool {
			return h.private.IsValid() && h.private.String() == name || h.SSH != nil && strings.EqualFold(h.SSH.Address, name)
		},
		func(h Host) bool {
			return strings.EqualFold(short(h.Name), name) || strings.EqualFold(h.Name, short(name))
		},
	} {
		if i := slices.IndexFunc(inv.Hosts, matches); i >= 0 && !slices.ContainsFunc(inv.Hosts[i+1:], matches) {
			return inv.Hosts[i], nil
		}
	}
	names := make([]string, len(inv.Hosts))
	for i, host := range inv.Hosts {
		names[i] = policy.Printable(host.Name)
	}
	return Host{}, diag.Problem{File: inv.File, Cause: fmt.Sprintf("the inventory has no host %q", name),
		Fix: "pass --host with one of: " + strings.Join(names, ", ")}
}

// Policy returns one host's policy: its ports and rules merged with its
// profile's, trusting the other hosts and the cluster's networks.
// [policy.Encode] turns it into a file that "firewall load" reads on that host.
func (inv *Inventory) Policy(host Host) *policy.Policy {
	trusted := slices.Clone(inv.trusted)
	for _, other := range inv.Hosts {
		if other.Name != host.Name && other.private.IsValid() {
			trusted = append(trusted, netip.PrefixFrom(other.private, other.private.BitLen()))
		}
	}
	return &policy.Policy{
		Trusted:      policy.Hosts{Prefixes: policy.SortPrefixes(trusted)},
		Ports:        host.settings.ports,
		Rules:        host.settings.rules,
		ZonePolicies: host.settings.zonePolicies,
	}
}
