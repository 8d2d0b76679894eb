package firewall

import (
	"cmp"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/jujuagent"
	"portcullis/render/firewall/sockets"
	"portcullis/render/firewall/ufw"
	"portcullis/unitstate"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/ports"
	"portcullis/unitstate/store"
	"portcullis/unitstate/undo"
)

// Input returns everything that decides the firewall's verdicts under state. It
// reads the policy's blob, and writes nothing.
func (e *Enforcer) Input(state *unitstate.State) (policy.Input, error) {
	p, model, err := effectivePolicy(e, state)
	if err != nil {
		return policy.Input{}, err
	}
	needs, err := e.hostNeeds(true)
	if err != nil {
		return policy.Input{}, err
	}
	return policy.Input{Policy: p, Model: model, Bindings: bindingsOf(state), Units: unitsOf(state, needs)}, nil
}

// hostNeeds is what is never closed, because the host is managed through it.
type hostNeeds struct {
	sshPorts []uint16
	juju     []policy.Spared
}

// hostNeeds looks at the host. Unless readOnly is set, the caller holds the firewall's lock.
func (e *Enforcer) hostNeeds(readOnly bool) (*hostNeeds, error) {
	sshd := sockets.SSHServer{Root: e.Root}
	if !readOnly {
		sshd.Cache = filepath.Join(e.Store.Dir(), "listeners")
	}
	sshPorts, err := sshd.Ports()
	juju, _ := jujuagent.Needs(e.Root) // status warns of a damaged file, which must not stop a port from closing
	return &hostNeeds{sshPorts, juju}, err
}

// plan returns what state asks of a backend. It reads the policy only when the backend asks for it.
func (e *Enforcer) plan(state *unitstate.State, needs *hostNeeds) backend.Plan {
	bindings := bindingsOf(state)
	return backend.Plan{
		Mark:     markOf(state),
		Audit:    state.Firewall.Audit,
		Units:    policy.CompileUnits(unitsOf(state, needs)),
		PolicyID: policy.SetsID(effectiveDigest(state), bindings),
		Options:  backend.Options{Warn: e.Console.Warn},
		Policy: sync.OnceValues(func() (backend.Policy, error) {
			p, _, err := effectivePolicy(e, state)
			return backend.Policy{Written: p, Bindings: bindings}, err
		}),
	}
}

// planForHost is plan with what only this host can tell, and with what a reboot should bring.
func (e *Enforcer) planForHost(state *unitstate.State, options backend.Options) (backend.Plan, error) {
	needs, err := e.hostNeeds(options.DryRun)
	plan := e.plan(state, needs)
	plan.UDPListeners = sockets.UDPPorts
	if plan.Options = options; options.Provisional {
		// What hooks do meanwhile is not undone, so a port that they close must stay shut at boot.
		undone := state.Clone()
		if undo.Revert(undone); undone.Firewall.Enabled() {
			plan.Undone = new(e.plan(undone, needs))
		}
	}
	return plan, err
}

// markOf returns the bit that is set on allowed packets, or 0 if none is.
func markOf(state *unitstate.State) uint32 {
	if state.Firewall.Backend != backend.UFW || state.Firewall.Audit {
		return 0
	}
	return cmp.Or(state.Firewall.Mark, ufw.DefaultMark)
}

// bindingsOf returns the addresses behind the stored policy's spaces and DNS names.
func bindingsOf(state *unitstate.State) policy.Bindings {
	bindings := policy.Bindings{Names: state.Firewall.Policy.Names, Spaces: map[string][]netip.Prefix{}}
	for _, name := range state.Firewall.Policy.Spaces {
		bindings.Spaces[name] = state.Spaces[name]
	}
	return bindings
}

// unitsOf returns what the units ask of the firewall. A caller that only checks limits passes no needs.
func unitsOf(state *unitstate.State, needs *hostNeeds) policy.Units {
	var units policy.Units
	if needs != nil {
		units.SSHPorts, units.Spared = needs.sshPorts, needs.juju
	}
	ingress, guards := state.Ingress(), state.Guards()
	units.Exposed, units.Guarded = slices.Grow(units.Exposed, len(ingress)), slices.Grow(units.Guarded, len(guards))
	var networks []netip.Prefix
	for i, open := range ingress {
		if i == 0 || !slices.Equal(open.Sources, ingress[i-1].Sources) {
			networks = open.Networks()
		}
		units.Exposed = append(units.Exposed, policy.UnitRange{Unit: open.Unit, Service: serviceOf(open.Range), Sources: networks})
		for _, access := range open.Remote {
			units.Exposed = append(units.Exposed, policy.UnitRange{Unit: open.Unit, Service: serviceOf(open.Range), Sources: expose.Networks(access.Sources), Relation: access.Relation})
		}
	}
	for _, guard := range guards {
		units.Guarded = append(units.Guarded, policy.UnitRange{Unit: guard.Unit, Service: serviceOf(guard.Range)})
	}
	addModelUnits(&units, state)
	return units
}

func serviceOf(r ports.Range) policy.Service {
	return policy.Service{Protocol: policy.Protocol(r.Protocol), Ports: policy.PortRange{From: r.From, To: r.To}}
}

// storedPolicy returns the policy in a blob, or an empty one if digest is empty.
func storedPolicy(s *store.Store, digest unitstate.Digest) (*policy.Policy, error) {
	if digest == "" {
		return &policy.Policy{}, nil
	}
	data, err := s.Blobs.Get(digest)
	if err != nil {
		return nil, err
	}
	return policy.Decode(data)
}
