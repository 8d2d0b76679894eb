package unitstate

import (
	"fmt"
	"strings"

	"portcullis/unitstate/jujumodel"
)

// FollowedModel is the Juju model that the firewall follows. The zero value is none.
type FollowedModel struct {
	jujumodel.View
	// Hosts is every machine of the model, which a port call has no need to read.
	Hosts Lazy[[]jujumodel.Host] `json:"hosts,omitzero"`
}

// Clone returns a copy that shares nothing with m that can be changed.
func (m FollowedModel) Clone() FollowedModel { return FollowedModel{m.View.Clone(), m.Hosts} }

// SameChoice reports whether the operator's choices are the same in both,
// whatever has happened in the model.
func (m FollowedModel) SameChoice(other FollowedModel) bool {
	return m.Name == other.Name && m.Machine == other.Machine && m.Trust == other.Trust
}

func (m FollowedModel) addFacts(fs *facts) {
	if !m.Following() {
		return
	}
	fs.add("model "+m.Name, fmt.Sprintf("followed as machine %s, with trust %s", m.Machine, m.Trust))
	hosts, err := m.Hosts.Load()
	if err != nil {
		fs.add("machines", "cannot be read")
	}
	for _, host := range hosts {
		if host.Trusted {
			fs.add("trusted machine "+host.ID, strings.Trim(fmt.Sprint(host.Addresses), "[]"))
		}
	}
	for _, port := range m.Ports() {
		open := "open on " + strings.Join(port.Endpoints, ", ")
		if len(port.Endpoints) == 0 {
			open = "open on endpoints that are not known yet"
		}
		fs.add(fmt.Sprintf("%s port %s in Juju", port.Unit, port.Range), open)
		fs.addIfSet(fmt.Sprintf("%s ingress %s in Juju", port.Unit, port.Range), strings.Join(port.Sources, ","))
	}
}
