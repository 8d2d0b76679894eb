// Package firewalld is the backend for a host that runs firewalld.
//
// Our table gives every verdict. firewalld cannot match its mark, so it is told
// the allows once more, as policies and ipsets of our own, over D-Bus. It is never
// told a deny: it changes rules one at a time, and would let packets through
// in between.
package firewalld

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/disk"
)

// Backend is our table, and the policies that make firewalld accept what it allows.
type Backend struct {
	Root  disk.Root
	Table backend.Backend
}

// Name implements backend.Backend.
func (Backend) Name() string { return backend.Firewalld }

// Detect implements backend.Backend.
func (b Backend) Detect(ctx context.Context) (backend.Presence, error) {
	idle := backend.Stopped
	if backend.FindProgram(b.Root, "firewall-cmd") == "" {
		if idle = backend.Absent; !filtersHere() {
			return idle, nil
		}
	}
	bus, err := b.connect(ctx)
	if errors.Is(err, errNotRunning) {
		return idle, nil
	} else if err != nil {
		return idle, err
	}
	bus.close()
	return backend.Running, nil
}

// connect never leaves the network namespace under a scratch root: the system
// bus could otherwise lead a run under --root to the real machine's firewalld.
func (b Backend) connect(ctx context.Context) (*bus, error) {
	if b.Root.Scratch() && !filtersHere() {
		return nil, errNotRunning
	}
	return connect(ctx)
}

// filtersHere reports whether this network namespace has firewalld's table.
func filtersHere() bool {
	conn, err := kernel.Open()
	if err != nil {
		return false
	}
	defer conn.Close()
	exists, _, _ := conn.Lookup(kernel.Table{Family: kernel.Inet, Name: "firewalld"})
	return exists
}

// Converge implements backend.Backend. The table changes first, so denies and
// closed ports do not wait for firewalld, unless a new policy names its zones.
func (b Backend) Converge(ctx context.Context, plan backend.Plan) ([]backend.Change, error) {
	var busErr error
	table := plan
	table.Policy = sync.OnceValues(func() (backend.Policy, error) {
		p, err := plan.Policy()
		if err != nil {
			return p, err
		}
		if p.Links, busErr = b.links(ctx, zonesNamed(p.Written)); busErr != nil {
			return p, fmt.Errorf("the firewall is unchanged, since the zones of its forward rules cannot be read: %w", withFix(busErr))
		}
		return p, nil
	})
	changes, err := b.Table.Converge(ctx, table)
	if busErr != nil { // if the table holds the policy already, the units' half can do without
		table.UnitsOnly = true
		changes, err = b.Table.Converge(ctx, table)
	}
	if plan.Audit || err != nil && len(changes) == 0 {
		return changes, err
	}
	if busErr == nil {
		var made []backend.Change
		made, busErr = b.allow(ctx, plan)
		changes = append(changes, made...)
	}
	if busErr != nil {
		err = errors.Join(err, fmt.Errorf("denies and closed ports are in force, but firewalld has not been told what to allow: %w", withFix(busErr)))
	}
	return changes, err
}

func withFix(err error) error {
	if errors.Is(err, errNotRunning) {
		return fmt.Errorf(`%w; start it, then run "portcullis sync"`, err)
	}
	return fmt.Errorf(`%w; then run "portcullis sync"`, err)
}

// links returns what some zones stand for now.
func (b Backend) links(ctx context.Context, named []string) (map[string][]backend.Link, error) {
	if len(named) == 0 {
		return nil, nil
	}
	bus, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer bus.close()
	z := bus.zones()
	return z.links(named), bus.err
}

func (b Backend) allow(ctx context.Context, plan backend.Plan) ([]backend.Change, error) {
	bus, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer bus.close()
	s, units := newSession(bus, b.Root, plan.Options), unitRules(plan.Units)
	s.finishReload()
	if plan.UnitsOnly {
		s.readPolicies(unitsPolicy)
		wanted := allowing(zonePair{anyZone, hostZone}, units)
		if len(s.runtime.policies)+len(s.permanent.policies) == 2 && !s.runtime.tooFarFrom(map[string]content{unitsPolicy: wanted}) {
			s.addMissing(unitsPolicy, wanted)
			s.setExactly(unitsPolicy, wanted)
			return s.changes, s.err
		}
	}
	p, err := plan.Policy()
	if err != nil {
		return nil, err
	}
	a, err := translate(p)
	if err != nil {
		return nil, err
	}
	if s.read(); s.err != nil {
		return nil, s.err
	}
	for _, zp := range p.Written.ZonePolicies {
		if slices.Contains(s.foreign, zp.Name) {
			return nil, checkZonePolicy(zp, zones{}, s.foreign)
		}
	}
	s.apply(arrange(a, units, p.Written.ZonePolicies, s.runtime, s.permanent))
	return s.changes, s.err
}

// Remove implements backend.Backend. If firewalld is stopped, its files are enough.
func (b Backend) Remove(ctx context.Context, options backend.Options) ([]backend.Change, error) {
	var changes []backend.Change
	root := b.Root
	if bus, err := b.connect(ctx); err == nil {
		defer bus.close()
		s := newSession(bus, b.Root, options)
		s.finishReload()
		s.read()
		if s.removeAll(); s.err != nil || options.DryRun {
			return s.changes, s.err
		}
		// It has kept a backup of each, in its own folder whatever our root is.
		changes, root = s.changes, disk.Root{}
	} else if !errors.Is(err, errNotRunning) {
		return nil, err
	}
	files := &backend.Files{Root: b.Root, DryRun: options.DryRun}
	files.Remove(recordPath)
	files.Root = root
	// Policies go first, since they name ipsets.
	for _, dir := range []string{"/etc/firewalld/policies", "/etc/firewalld/ipsets"} {
		onDisk, err := root.Resolve(dir)
		if err != nil {
			return changes, err
		}
		entries, _ := os.ReadDir(onDisk) // a missing folder holds none
		for _, entry := range entries {
			file := path.Join(dir, entry.Name())
			if text, _ := root.ReadFile(file); strings.Contains(string(text), "<description>"+signature+"</description>") {
				files.Remove(file)
			}
		}
	}
	return append(changes, files.Changes...), files.Err
}
