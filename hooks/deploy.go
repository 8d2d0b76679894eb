package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"portcullis/hooks/charm"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
)

// maxResource bounds a resource, which is held in memory while it is stored.
const maxResource = 1 << 30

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
	// NoHooks passes over the hooks, so the change is rendered at once.
	NoHooks bool

	contents map[string][]byte // of Resources, once read
}

// Revise makes one revision and runs its hooks. command is the command's name.
func (m *Machine) Revise(ctx context.Context, command string, revision *Revision) error {
	return m.revise(ctx, command, revision.Application, []*Revision{revision}, nil)
}

// revise commits the revisions and then more, if not nil, all at once or not at
// all. more runs twice, first as a check.
func (m *Machine) revise(ctx context.Context, command, subject string, revisions []*Revision, more Edit) error {
	var warnings, apps []string
	edit := func(state *unitstate.State) error {
		var problems diag.Problems
		warnings = nil
		for _, r := range revisions {
			found, err := r.apply(state)
			warnings = append(warnings, found...)
			problems.Add(err)
		}
		if len(problems) > 0 || more == nil {
			return problems.Err()
		}
		return more(state)
	}
	var problems diag.Problems
	for _, r := range revisions {
		apps = append(apps, r.Application)
		problems.Add(r.readResources())
	}
	check := func(state *unitstate.State) error {
		problems.Add(edit(state))
		return problems.Err()
	}
	return m.takeTurn(ctx, command, subject, check, func(t *turn) error {
		// A new unit must not inherit the folder of one whose removal was cut short.
		if err := t.removeUnitDirs(); err != nil {
			return err
		}
		for _, r := range revisions {
			if err := r.store(t.Store); err != nil {
				return errors.Join(err, t.Store.Collect())
			}
			m.files.bring(r)
		}
		err := t.commit(ctx, command+" "+subject, func(state *unitstate.State) error {
			for _, r := range revisions {
				if r.Charm != nil {
					t.recopy = append(t.recopy, state.UnitsOf(r.Application)...)
				}
			}
			return edit(state)
		})
		if err != nil {
			return errors.Join(err, t.Store.Collect())
		}
		t.warnAll(warnings)
		return errors.Join(t.runOwed(ctx, apps...), t.Store.Collect())
	})
}

func (r *Revision) readResources() error {
	var problems diag.Problems
	r.contents = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(r.Resources)) {
		data, err := textfile.ReadBytes(r.Resources[name], maxResource)
		r.contents[name] = data
		problems.Add(err)
	}
	return problems.Err()
}

// store puts the charm and resources where the commit will refer to them.
func (r *Revision) store(store *unitstate.Store) (err error) {
	if r.Charm != nil {
		if r.Charm.Digest, err = store.PutCharm(r.Charm.Unpack); err != nil {
			return err
		}
	}
	for _, data := range r.contents {
		if _, err := store.PutBlob(data); err != nil {
			return err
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
	for _, name := range slices.Sorted(maps.Keys(r.contents)) {
		source, err := filepath.Abs(r.Resources[name])
		problems.Add(err)
		problems.Add(app.Attach(name, source, unitstate.DigestOf(r.contents[name])))
	}
	if r.Charm != nil || len(r.Resources) > 0 {
		state.Owe(r.Application, unitstate.UpgradeCharm, unitstate.ConfigChanged)
	} else if len(r.Config)+len(r.Reset) > 0 {
		state.Owe(r.Application, unitstate.ConfigChanged)
	}
	state.AddUnits(r.Application, r.Units)
	if r.NoHooks {
		for _, unit := range state.UnitsOf(r.Application) {
			state.Done(unit, state.Units[unit].Pending...)
		}
	}
	return warnings, problems.Err()
}

func (r *Revision) setCharm(state *unitstate.State) (*unitstate.Application, []string, error) {
	if r.New {
		app, err := state.AddApplication(r.Application, r.Charm.Charm)
		return app, r.Charm.Warnings, err
	}
	app, err := state.Application(r.Application)
	if err == nil {
		err = notAdopted(r.Application, app)
	}
	if err != nil || r.Charm == nil {
		return app, nil, err
	}
	if r.Charm.Name != app.Charm.Name {
		return nil, nil, diag.Hinted(fmt.Errorf("cannot refresh %q to %q", app.Charm.Name, r.Charm.Name),
			"a refresh keeps the charm's name; deploy a different charm as an application of its own")
	}
	return app, slices.Concat(r.Charm.Warnings, state.SetCharm(r.Application, r.Charm.Charm)), nil
}
