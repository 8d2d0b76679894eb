package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"portcullis/hooks"
	"portcullis/hooks/charm"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/store"
)

// Revision is a change to one application: it is made, or changed, as the
// fields that are set say. The hooks that the change calls for follow.
type Revision struct {
	Application string
	// New makes the application, which must not exist. It needs Charm.
	New bool
	// Charm is the application's first charm, or the one that replaces it.
	Charm *charm.Charm
	// Units is how many units to add.
	Units int
	// Config is options to set, as text; Reset is those to return to their defaults.
	Config map[string]string
	Reset  []string
	// Resources maps each resource to attach to its file.
	Resources map[string]string
	// Storage has the folders for each storage of each unit that is added. An empty one is ours to choose.
	Storage map[string][]string
	// NoHooks skips the hooks, so the change is rendered at once.
	NoHooks bool

	opened map[string]*resource // the files of Resources
}

// Revise makes one revision and runs its hooks. command is the command's name.
func (m *Manager) Revise(ctx context.Context, command string, revision *Revision) error {
	return m.revise(ctx, hooks.Request{Command: command, Subject: revision.Application}, []*Revision{revision}, nil)
}

// revise commits the revisions and then more, if not nil, all at once or not at all.
func (m *Manager) revise(ctx context.Context, request hooks.Request, revisions []*Revision, more unitstate.Edit) error {
	runner := m.Runner
	var warnings []string
	noHooks := slices.ContainsFunc(revisions, func(r *Revision) bool { return r.NoHooks })
	edit := func(state *unitstate.State) error {
		var problems diag.Problems
		warnings = nil
		for _, r := range revisions {
			found, err := r.apply(state)
			warnings = append(warnings, found...)
			problems.Add(err)
		}
		if len(problems) == 0 && more != nil {
			problems.Add(more(state))
		}
		if len(problems) > 0 {
			return problems
		}
		updateRelations(state)
		if noHooks {
			return skipHooks(state, unitsOf(state, revisions))
		}
		return nil
	}

	// All that is wrong is reported at once, before anything is stored.
	var problems diag.Problems
	for _, r := range revisions {
		problems.Add(r.openResources())
		defer r.closeResources()
	}
	check := request
	check.Check = func(state *unitstate.State) error {
		problems.Add(edit(state))
		return problems.Err()
	}
	if err := runner.Check(check); err != nil {
		return err
	}
	// Large files take time to copy and hash, so no lock is held meanwhile.
	for _, r := range revisions {
		if err := r.store(runner.Store, m.Attached); err != nil {
			return errors.Join(err, runner.Committer.Collect())
		}
	}
	err := runner.Do(ctx, request, func(op *hooks.Operation) error {
		// A new unit must not inherit the folder of one whose removal was cut short.
		if err := op.Tidy(); err != nil {
			return err
		}
		var waiting []string
		err := op.Commit(ctx, request.String(), func(state *unitstate.State) error {
			for _, r := range revisions {
				if r.Charm != nil {
					op.Recopy(state.UnitsOf(r.Application)...)
				}
			}
			err := edit(state)
			if err == nil {
				waiting = unitsOf(state, revisions)
			}
			return err
		})
		if err != nil {
			return err
		}
		diag.WarnAll(runner.Console, warnings)
		if noHooks {
			op.RunNoHooks()
		}
		return op.RunPending(ctx, waiting...)
	})
	return collectAfter(runner, err)
}

// unitsOf returns the units of the revised applications.
func unitsOf(state *unitstate.State, revisions []*Revision) (units []string) {
	for _, r := range revisions {
		units = append(units, state.UnitsOf(r.Application)...)
	}
	return units
}

// skipHooks counts every event of the units as done.
func skipHooks(state *unitstate.State, units []string) (err error) {
	for _, name := range units {
		unit := state.Units[name]
		err = errors.Join(err, unit.Done(state.Applications[unitstate.ApplicationOf(name)], unit.Pending...))
	}
	return errors.Join(err, relation.Skip(state, units))
}

func (r *Revision) openResources() error {
	var problems diag.Problems
	r.opened = map[string]*resource{}
	for _, name := range slices.Sorted(maps.Keys(r.Resources)) {
		opened, err := openResource(r.Resources[name])
		if problems.Add(err); opened != nil {
			r.opened[name] = opened
		}
	}
	return problems.Err()
}

func (r *Revision) closeResources() {
	for _, opened := range r.opened {
		_ = opened.file.Close() // it was only read
	}
}

// store puts the charm and resources where the commit will refer to them.
func (r *Revision) store(s *store.Store, attached func(unitstate.Digest, string)) (err error) {
	if r.Charm != nil {
		r.Charm.Digest, err = s.Charms.Put(func(dir string) error {
			defer r.Charm.Close() // its list of files can be large
			return r.Charm.Unpack(dir)
		})
		if err != nil {
			return err
		}
	}
	for _, opened := range r.opened {
		if err := opened.store(s.Blobs); err != nil {
			return err
		}
		if attached != nil {
			attached(opened.blob, opened.path)
		}
	}
	return nil
}

func (r *Revision) apply(state *unitstate.State) (warnings []string, err error) {
	app, warnings, err := r.setCharm(state)
	if err != nil {
		return nil, err
	}
	var problems diag.Problems
	problems.Add(app.Configure(r.Config, r.Reset))
	for _, name := range slices.Sorted(maps.Keys(r.Resources)) {
		source, err := filepath.Abs(r.Resources[name])
		problems.Add(err)
		var blob unitstate.Digest // empty while the revision is only being checked
		if opened := r.opened[name]; opened != nil {
			blob = opened.blob
		}
		problems.Add(app.Attach(name, source, blob))
	}
	if r.Charm != nil || len(r.Resources) > 0 {
		queue(state, r.Application, unitstate.UpgradeCharm, unitstate.ConfigChanged)
	} else if len(r.Config)+len(r.Reset) > 0 {
		queue(state, r.Application, unitstate.ConfigChanged)
	}
	addUnits(state, r.Application, r.Units)
	problems.Add(r.addStorage(state))
	warnings = append(warnings, secretWarnings(state, r.Application, r.Config)...)
	relation.AddPeers(state, r.Application)
	return warnings, problems.Err()
}

func (r *Revision) setCharm(state *unitstate.State) (*unitstate.Application, []string, error) {
	if r.New {
		app, err := addApplication(state, r.Application, r.Charm.Charm)
		return app, r.Charm.Warnings, err
	}
	app, err := state.Application(r.Application)
	if err == nil {
		err = unitstate.NotAdopted(r.Application, app)
	}
	if err != nil || r.Charm == nil {
		return app, nil, err
	}
	if r.Charm.Name != app.Charm.Name {
		return nil, nil, diag.Hinted(fmt.Errorf("cannot refresh %q to %q", app.Charm.Name, r.Charm.Name),
			"a refresh keeps the charm's name; deploy a different charm as an application of its own")
	}
	if err := relation.FitCharm(state, r.Application, r.Charm.Charm); err != nil {
		return nil, nil, err
	}
	dropped, err := state.SetCharm(r.Application, r.Charm.Charm)
	return app, slices.Concat(r.Charm.Warnings, dropped), err
}

// collectAfter removes what a command has left unused, and adds any failure to the command's own.
func collectAfter(runner *hooks.Runner, err error) error {
	collectErr := runner.Committer.Collect()
	if err == nil {
		return diag.AfterDiskFault(collectErr, "the change is stored")
	}
	return errors.Join(err, collectErr)
}
