package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"portcullis/hooks/files"
	"portcullis/hooks/follow"
	"portcullis/hooks/txn"
	"portcullis/hooks/unitdir"
	"portcullis/render/firewall"
	"portcullis/unitstate"
	"portcullis/unitstate/environ"
	"portcullis/unitstate/jujumodel"
	"portcullis/unitstate/relation"
)

// Status has the shape of Juju's where Juju has the same thing to say.
type Status struct {
	Applications map[string]ApplicationStatus `json:"applications" yaml:"applications"`
	Relations    []Relation                   `json:"relations,omitempty" yaml:"relations,omitempty"`
	Ports        []Port                       `json:"ports" yaml:"ports"`
	// AllPorts also has the closed ranges that are still guarded.
	AllPorts []Port               `json:"-" yaml:"-"`
	Firewall firewall.Enforcement `json:"firewall" yaml:"firewall"`
	Problems []txn.Problem        `json:"problems" yaml:"problems"`
	// Model is the Juju model that the firewall follows, if any.
	Model *ModelStatus `json:"followed-model,omitempty" yaml:"followed-model,omitempty"`
	// Running is the command that holds the hook lock.
	Running string `json:"running,omitempty" yaml:"running,omitempty"`
}

// ModelStatus is a followed model in a Status.
type ModelStatus struct {
	Name     string          `json:"name" yaml:"name"`
	Machine  string          `json:"machine" yaml:"machine"`
	Trust    jujumodel.Trust `json:"trust" yaml:"trust"`
	Warnings []string        `json:"warnings,omitempty" yaml:"warnings,omitempty"`
}

// ApplicationStatus is one application in a Status.
type ApplicationStatus struct {
	Charm   string         `json:"charm" yaml:"charm"`
	Adopted bool           `json:"adopted,omitempty" yaml:"adopted,omitempty"`
	Exposed bool           `json:"exposed" yaml:"exposed"`
	Version string         `json:"version,omitempty" yaml:"version,omitempty"`
	Status  WorkloadStatus `json:"application-status" yaml:"application-status"`
	// Relations has the applications that are related to each endpoint.
	Relations map[string][]Related  `json:"relations,omitempty" yaml:"relations,omitempty"`
	Units     map[string]UnitStatus `json:"units" yaml:"units"`
}

// UnitStatus is one unit in a Status.
type UnitStatus struct {
	Status    WorkloadStatus `json:"workload-status" yaml:"workload-status"`
	Leader    bool           `json:"leader,omitempty" yaml:"leader,omitempty"`
	Principal string         `json:"principal,omitempty" yaml:"principal,omitempty"`
	OpenPorts []string       `json:"open-ports,omitempty" yaml:"open-ports,omitempty"`
	// RebootWanted is set from a call of juju-reboot until the next boot.
	RebootWanted bool `json:"reboot-wanted,omitempty" yaml:"reboot-wanted,omitempty"`
	// Storage maps each of the unit's storage instances to its folder.
	Storage map[string]string `json:"storage,omitempty" yaml:"storage,omitempty"`
	// Dying marks a unit whose removal has begun and not finished.
	Dying bool `json:"dying,omitempty" yaml:"dying,omitempty"`
	// Pending is the hooks that the unit has yet to run.
	Pending []string `json:"pending-hooks,omitempty" yaml:"pending-hooks,omitempty"`
}

// WorkloadStatus is what a charm says of its workload, or that a hook has failed.
type WorkloadStatus struct {
	Current string `json:"current" yaml:"current"`
	Message string `json:"message,omitempty" yaml:"message,omitempty"`
}

// severity orders statuses, so that an application can show its worst unit's.
func (s WorkloadStatus) severity() int {
	return slices.Index([]string{"unknown", "active", "waiting", "maintenance", "blocked", "error"}, s.Current)
}

// Status returns the status of the machine whose state that is.
func (r Reporter) Status(ctx context.Context, state *unitstate.State) (Status, error) {
	status := Status{
		Applications: map[string]ApplicationStatus{},
		Relations:    relationsOf(state),
		Problems:     append([]txn.Problem{}, txn.Problems(r.Store, files.Part, firewall.Part)...),
		Running:      r.Store.Locks.Holder(unitdir.HookLock).String(),
	}
	if model := state.Firewall.Model; model.Following() {
		status.Model = &ModelStatus{Name: model.Name, Machine: model.Machine, Trust: model.Trust, Warnings: follow.Warnings(state)}
	}
	mark, err := r.Files.MarkOverrides()
	if err != nil {
		return status, err
	}
	for name := range state.Applications {
		status.Applications[name] = statusOf(state, name, mark)
	}
	if status.AllPorts, err = r.Ports(state); err != nil {
		return status, err
	}
	status.Ports = OpenOnly(status.AllPorts)
	status.Firewall, err = r.Enforcement(ctx)
	return status, err
}

// Enforcement compares the kernel with the committed state, which lacks a running hook's changes.
func (r Reporter) Enforcement(ctx context.Context) (firewall.Enforcement, error) {
	state, err := r.Store.Load()
	if err != nil {
		return firewall.Enforcement{}, err
	}
	return r.Firewall.Enforcement(ctx, state), nil
}

func statusOf(state *unitstate.State, name string, mark func(unit, message string) string) ApplicationStatus {
	app := state.Applications[name]
	status := ApplicationStatus{
		Charm: app.Charm.Name, Adopted: app.Adopted, Exposed: len(app.Exposure) > 0, Version: app.Version, Relations: relatedTo(state, name),
		Status: WorkloadStatus{Current: cmp.Or(app.Status.Code, "unknown"), Message: app.Status.Message}, Units: map[string]UnitStatus{},
	}
	for _, unitName := range state.UnitsOf(name) {
		unit := state.Units[unitName]
		own := WorkloadStatus{Current: cmp.Or(unit.Status.Code, "unknown"), Message: unit.Status.Message}
		if unit.Failure != nil {
			own = WorkloadStatus{Current: "error", Message: fmt.Sprintf("hook failed: %q", unit.Failure.Event.Hook())}
		}
		own.Message = mark(unitName, own.Message)
		u := UnitStatus{Status: own, Leader: !app.Adopted && state.IsLeader(unitName), Principal: unit.Principal, Pending: relation.DueHooks(state, unitName)}
		if unit.Reboot.Boot != "" {
			boot, _ := environ.BootID() // it could be read when the unit asked
			u.RebootWanted = unit.Reboot.Boot == boot
		}
		u.Storage = map[string]string{}
		for _, storage := range unit.Storage {
			u.Storage[storage.ID] = storage.Dir
		}
		u.Dying = relation.Dying(state, unitName)
		for _, open := range unit.Ports {
			u.OpenPorts = append(u.OpenPorts, open.Range.String())
		}
		status.Units[unitName] = u
		if (app.Status.Code == "" || unit.Failure != nil) && own.severity() > status.Status.severity() {
			status.Status = WorkloadStatus{Current: own.Current}
		}
	}
	return status
}
