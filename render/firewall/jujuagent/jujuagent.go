// Package jujuagent reads, from the files of the Juju agents on this machine,
// which connections they need. An agent that cannot reach its controller cannot
// be told to undo the change that cut it off, so these are never closed.
package jujuagent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strconv"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

const (
	agentsDir = "/var/lib/juju/agents"
	// defaultDqlitePort is written to agent.conf only if it has been changed.
	defaultDqlitePort = 17666
)

// Needs returns the connections that the machine's agents need: none, on a host
// without Juju. If a file cannot be read, the error names it, and the result
// still has what could be.
func Needs(root disk.Root) ([]policy.Spared, error) {
	dir, err := root.Resolve(agentsDir)
	if err != nil {
		return nil, nil //nolint:nilerr // Whoever may not look has no agent to keep.
	}
	agents, _ := os.ReadDir(dir) // a missing folder holds none
	var (
		needs    []policy.Spared
		problems diag.Problems
	)
	for _, agent := range agents {
		file := path.Join(agentsDir, agent.Name(), "agent.conf")
		text, err := root.ReadFile(file)
		if err == nil {
			needs = append(needs, parse(file, text, &problems).needs()...)
		} else if agent.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			problems.Add(diag.Unreadable(file, err))
		}
	}
	slices.SortFunc(needs, policy.Spared.Compare)
	return slices.Compact(needs), problems.Err()
}

// config is the part of an agent.conf, in format 2.0, that bears on the network.
// The file's passwords and keys are never kept.
type config struct {
	controllers []controller
	// The ports are set only on a controller. Juju 4 has no MongoDB, and no separate
	// API port for other controllers.
	apiPort, peerAPIPort, mongoPort, dqlitePort uint16
}

// controller is an entry of "apiaddresses". Its address is zero if it is given by name.
type controller struct {
	address netip.Addr
	port    uint16
}

func parse(file string, text []byte, problems *diag.Problems) config {
	fields, _ := yamlnode.Document(file, text, problems).Pick("apiaddresses", "apiport", "controllerapiport", "stateport", "dqlite-port")
	port := func(node yamlnode.Node, text string) uint16 {
		number, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 16)
		if err != nil {
			node.Fail(fmt.Sprintf("%q is not a port", text), "have Juju write the file again")
			return 0
		}
		return uint16(number)
	}
	setting := func(key string) uint16 { return port(fields[key], fields[key].Text()) }
	c := config{apiPort: setting("apiport"), peerAPIPort: setting("controllerapiport"), mongoPort: setting("stateport"), dqlitePort: setting("dqlite-port")}
	for _, entry := range fields["apiaddresses"].List() {
		host, number, err := net.SplitHostPort(entry.Text())
		if err != nil {
			entry.Fail(fmt.Sprintf("%q is not HOST:PORT", entry.Text()), "have Juju write the file again")
			continue
		}
		address, _ := netip.ParseAddr(host)
		if address = address.Unmap().WithZone(""); host != "localhost" && !address.IsLoopback() {
			c.controllers = append(c.controllers, controller{address, port(entry, number)})
		}
	}
	return c
}

func (c config) needs() []policy.Spared {
	var needs []policy.Spared
	add := func(direction policy.Direction, remote netip.Addr, port uint16, what string) {
		if port != 0 {
			needs = append(needs, policy.Spared{Direction: direction, Remote: remote, Port: port, What: what})
		}
	}
	add(policy.In, netip.Addr{}, c.apiPort, "Juju's API")
	for _, other := range c.controllers {
		// A name is not looked up, since a port call must not wait for DNS: its port is spared to any address.
		add(policy.Out, other.address, other.port, "Juju's API")
		if c.apiPort == 0 || !other.address.IsValid() {
			continue
		}
		for _, direction := range []policy.Direction{policy.In, policy.Out} {
			add(direction, other.address, c.peerAPIPort, "Juju's API")
			add(direction, other.address, c.mongoPort, "Juju's database")
			add(direction, other.address, cmp.Or(c.dqlitePort, defaultDqlitePort), "Juju's database")
		}
	}
	return needs
}
