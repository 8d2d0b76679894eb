package jujuapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Model is what the controller holds.
type Model struct {
	// Machines maps each ID, such as "2" or "2/lxd/0", to its addresses.
	Machines     map[string][]string
	Applications map[string]*Application
	Relations    []Relation
	// Spaces maps each name to its subnets. "alpha" is always there.
	Spaces map[string][]string
}

// Application is a deployed charm.
type Application struct {
	Endpoints []string
	// Exposed is by endpoint, with "" for the rest. It is nil if the application is not exposed.
	Exposed map[string]Exposure
	Units   map[string]*Unit
}

// Exposure is who may reach an endpoint.
type Exposure struct {
	Spaces []string `json:"expose-to-spaces,omitempty"`
	CIDRs  []string `json:"expose-to-cidrs,omitempty"`
}

// Everyone is what a bare "juju expose" sets.
func Everyone() map[string]Exposure {
	return map[string]Exposure{"": {CIDRs: []string{"0.0.0.0/0", "::/0"}}}
}

// Unit has a Machine or, if it is a subordinate, a Principal.
type Unit struct {
	Machine, Principal string
	Ports              []string
}

// Relation joins two endpoints, each written APP:NAME, or has one if it is a peer relation.
type Relation struct {
	Endpoints []string
	Interface string
	Container bool
}

// object is a JSON object. The replies are written out by hand, with every field
// that Juju sends, so that they share no type with the client under test.
type object = map[string]any

func detail(status string) object {
	return object{"status": status, "info": "", "data": object{}, "since": "2026-01-02T03:04:05.678Z", "kind": "", "version": "", "life": ""}
}

func base() object { return object{"name": "ubuntu", "channel": "22.04/stable"} }

// FullStatus returns the reply to Client.FullStatus for a user who is no administrator.
func (m *Model) FullStatus(version string) map[string]any {
	machines := object{}
	for _, id := range slices.Sorted(maps.Keys(m.Machines)) {
		into := machines
		if host, _, nested := strings.Cut(id, "/"); nested {
			into = machines[host].(object)["containers"].(object)
		}
		into[id] = machineStatus(id, m.Machines[id])
	}
	relations := []object{}
	for i, r := range m.Relations {
		relations = append(relations, r.status(i))
	}
	return object{
		"model": object{
			"name": ModelName, "type": "iaas", "cloud-tag": "cloud-manual", "version": version, "available-version": "",
			"model-status": detail("available"), "meter-status": object{"color": "", "message": ""}, "sla": "unsupported",
		},
		"machines": machines, "applications": m.applications(), "remote-applications": object{}, "offers": object{},
		"relations": relations, "controller-timestamp": "2026-01-02T03:04:05.678Z", "branches": object{},
	}
}

func machineStatus(id string, addresses []string) object {
	return object{
		"agent-status": detail("started"), "instance-status": detail("running"), "modification-status": detail("idle"),
		"hostname": "node-" + id, "dns-name": addresses[0], "ip-addresses": addresses[:1],
		"instance-id": "manual:" + addresses[0], "display-name": "", "base": base(), "id": id,
		"network-interfaces": object{"eth0": object{"ip-addresses": addresses, "mac-address": "52:54:00:00:00:01", "space": "alpha", "is-up": true}},
		"containers":         object{}, "constraints": "", "hardware": "arch=amd64 cores=2 mem=4096M",
		"jobs": []string{"JobHostUnits"}, "has-vote": false, "wants-vote": false,
	}
}

func (m *Model) applications() object {
	apps, units := object{}, map[string]object{}
	for _, app := range m.Applications {
		for name, unit := range app.Units {
			units[name] = object{
				"agent-status": detail("idle"), "workload-status": detail("active"), "workload-version": "", "machine": unit.Machine,
				"opened-ports": unit.Ports, "public-address": "", "charm": "", "subordinates": nil,
			}
		}
	}
	for name, app := range m.Applications {
		bindings := object{"": "alpha"}
		for _, endpoint := range app.Endpoints {
			bindings[endpoint] = "alpha"
		}
		status := object{
			"charm": "local:" + name + "-0", "charm-version": "", "charm-profile": "", "base": base(), "exposed": app.Exposed != nil, "life": "",
			"relations": object{}, "can-upgrade-to": "", "subordinate-to": []string{}, "units": nil, "meter-statuses": nil,
			"status": detail("active"), "workload-version": "", "endpoint-bindings": bindings, "public-address": "",
		}
		if len(app.Exposed) > 0 {
			status["exposed-endpoints"] = app.Exposed
		}
		for unitName, unit := range app.Units {
			parent, key := status, "units"
			if unit.Principal != "" {
				parent, key = units[unit.Principal], "subordinates"
			}
			if parent[key] == nil {
				parent[key] = object{}
			}
			parent[key].(object)[unitName] = units[unitName]
		}
		apps[name] = status
	}
	return apps
}

func (r Relation) status(id int) object {
	var endpoints []object
	for i, endpoint := range r.Endpoints {
		app, name, _ := strings.Cut(endpoint, ":")
		role := []string{"requirer", "provider"}[i]
		if len(r.Endpoints) == 1 {
			role = "peer"
		}
		endpoints = append(endpoints, object{"application": app, "name": name, "role": role, "subordinate": r.Container && i == 0})
	}
	scope := "global"
	if r.Container {
		scope = "container"
	}
	return object{"id": id, "key": strings.Join(r.Endpoints, " "), "interface": r.Interface, "scope": scope, "endpoints": endpoints, "status": detail("joined")}
}

// ListSpaces returns the reply to Spaces.ListSpaces.
func (m *Model) ListSpaces() map[string]any {
	results := []object{{"id": "0", "name": "alpha", "subnets": []object{}}}
	for i, name := range slices.Sorted(maps.Keys(m.Spaces)) {
		subnets := []object{}
		for _, cidr := range m.Spaces[name] {
			subnets = append(subnets, object{"cidr": cidr, "vlan-tag": 0, "life": "alive", "space-tag": "space-" + name, "zones": nil})
		}
		results = append(results, object{"id": fmt.Sprint(i + 1), "name": name, "subnets": subnets})
	}
	return object{"results": results}
}
