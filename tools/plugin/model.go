package plugin

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"portcullis/unitstate"
)

// charmName tells our applications from the rest, whatever they are called.
const charmName = "portcullis"

// model is what "juju status" says, in the keys that Juju 2.9 to 4.0 share.
type model struct {
	Machines     map[string]machine     `json:"machines"`
	Applications map[string]application `json:"applications"`
}

type machine struct {
	// Hardware is such as "arch=amd64 cores=2".
	Hardware   string             `json:"hardware"`
	Containers map[string]machine `json:"containers"`
}

type application struct {
	Charm string `json:"charm-name"`
	// Juju 2.9 gives OS and Series, and later ones Base.
	OS     string `json:"os"`
	Series string `json:"series"`
	Base   struct {
		Name    string `json:"name"`
		Channel string `json:"channel"`
	} `json:"base"`
	// Life is empty while the application is alive.
	Life          string          `json:"life"`
	SubordinateTo []string        `json:"subordinate-to"`
	Units         map[string]unit `json:"units"`
}

type unit struct {
	Machine      string          `json:"machine"`
	Workload     status          `json:"workload-status"`
	Agent        status          `json:"juju-status"`
	Subordinates map[string]unit `json:"subordinates"`
}

type status struct {
	Current string `json:"current"`
	Message string `json:"message"`
}

func (j *client) readModel() (*model, error) {
	m, err := read[model](j, j.inModel("status")...)
	return &m, err
}

// base returns such as "ubuntu@22.04" or, in Juju 2.9, "jammy".
func (a application) base() string {
	track, _, _ := strings.Cut(a.Base.Channel, "/")
	return cmp.Or(a.Series, a.Base.Name+"@"+track)
}

func (a application) isUbuntu() bool { return strings.EqualFold(cmp.Or(a.OS, a.Base.Name), "ubuntu") }

func (a application) isAlive() bool { return a.Life == "" || a.Life == "alive" }

// ours returns the applications of our charm, in order.
func (m *model) ours() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Applications)), func(name string) bool {
		return m.Applications[name].Charm != charmName
	})
}

func (m *model) checkEnabled() error {
	if len(m.ours()) == 0 {
		return errors.New("this model does not have Portcullis; run: juju portcullis enable")
	}
	return nil
}

// isRelated reports whether one of our applications is a subordinate of that one.
func (m *model) isRelated(principal string) bool { return m.isRelatedTo(principal, m.ours()) }

func (m *model) isRelatedTo(principal string, subordinates []string) bool {
	return slices.ContainsFunc(subordinates, func(name string) bool {
		return slices.Contains(m.Applications[name].SubordinateTo, principal)
	})
}

// host is a machine or a container, with what runs on it.
type host struct {
	id, architecture string
	// principals are applications, and units are all of them, subordinates too.
	principals, units []string
	// unit is the one of ours that answers for the machine, if it has any.
	unit            string
	workload, agent status
}

// hosts returns every machine and container, in Juju's order.
func (m *model) hosts() []*host {
	byID := map[string]*host{}
	var add func(map[string]machine)
	add = func(machines map[string]machine) {
		for id, machine := range machines {
			_, rest, _ := strings.Cut(machine.Hardware, "arch=")
			architecture, _, _ := strings.Cut(rest, " ")
			byID[id] = &host{id: id, architecture: architecture, principals: []string{}}
			add(machine.Containers)
		}
	}
	add(m.Machines)
	for _, app := range slices.Sorted(maps.Keys(m.Applications)) {
		units := m.Applications[app].Units
		for _, name := range slices.Sorted(maps.Keys(units)) {
			if h := byID[units[name].Machine]; h != nil {
				m.place(h, name, units[name])
			}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *host) int { return compareIDs(a.id, b.id) })
}

// place adds a principal unit and its subordinates to their host.
func (m *model) place(h *host, name string, principal unit) {
	h.principals = slices.Compact(append(h.principals, unitstate.ApplicationOf(name)))
	h.units = append(h.units, name)
	for _, name := range slices.Sorted(maps.Keys(principal.Subordinates)) {
		h.units = append(h.units, name)
		if m.Applications[unitstate.ApplicationOf(name)].Charm == charmName && !h.canAnswer() {
			u := principal.Subordinates[name]
			h.unit, h.workload, h.agent = name, u.Workload, u.Agent
		}
	}
}

// canAnswer reports whether the host has a unit of ours whose agent would run an action.
func (h *host) canAnswer() bool {
	return h.unit != "" && h.agent.Current != "lost" && h.agent.Current != "allocating"
}

// compareIDs puts machine 2 and its containers before machine 10.
func compareIDs(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "/"), strings.Split(b, "/"), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}
