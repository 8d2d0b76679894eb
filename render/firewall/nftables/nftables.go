// Package nftables keeps the one table that holds every verdict, on every
// backend. It is also the whole backend for a host with no front end.
//
// The table has two halves. The frame is fixed chains over the units' sets, so
// opening a port only adds elements. The policy half is chains that the frame
// jumps to, over sets that are named by their content.
package nftables

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/boot"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/disk"
)

// Backend is the table, and what restores it at boot. It needs no program but
// for that, and no privilege beyond its network namespace.
type Backend struct {
	Root disk.Root
	// StateDir identifies us. A table that follows another folder is never touched.
	StateDir string
	// Prefetch may have read the table already. Converge needs one.
	Prefetch *Prefetch
}

// Name implements backend.Backend.
func (Backend) Name() string { return backend.NFTables }

// Detect looks for the distribution's boot ruleset. A ruleset in the kernel
// shows nothing, since every container runtime makes one.
func (b Backend) Detect(context.Context) (backend.Presence, error) {
	switch {
	case backend.FindProgram(b.Root, "nft") == "":
		return backend.Absent, nil
	case boot.HasRuleset(b.Root):
		return backend.Running, nil
	}
	return backend.Stopped, nil
}

// owner returns the comment that claims the table: the folder's hash, then as
// much of its name as a comment can safely hold.
func (b Backend) owner() string {
	const longest = 96
	name := strings.Map(func(r rune) rune {
		if isPlain(r) || r == '/' {
			return r
		}
		return '?'
	}, b.StateDir)
	sum := sha256.Sum256([]byte(b.StateDir))
	return fmt.Sprintf("%x %s", sum[:8], name[max(0, len(name)-longest):])
}

// ForeignTableError means that the table follows another state folder.
type ForeignTableError struct{ StateDir string }

func (e *ForeignTableError) Error() string {
	return fmt.Sprintf(`nftables table %s follows the state in %q, so it was left alone; run "portcullis firewall disable" under that root first, or if that is gone, "nft delete table %[1]s"`,
		tableID(), e.StateDir)
}

// read returns the live table, or a *ForeignTableError.
func (b Backend) read(conn *kernel.Conn) (*live, error) {
	l, err := readLive(conn)
	if err != nil {
		return nil, err
	}
	return l, b.checkOwner(l)
}

func (b Backend) checkOwner(l *live) error {
	owner, err := l.note(ownerChain)
	if err == nil && owner != "" && owner != b.owner() {
		_, dir, _ := strings.Cut(owner, " ")
		return &ForeignTableError{dir}
	}
	return err
}

// withLive calls use with the live table, unless that is another's.
func (b Backend) withLive(use func(*live) error) error {
	conn, err := kernel.Open()
	if err != nil {
		return err
	}
	defer conn.Close()
	l, err := b.read(conn)
	if err != nil {
		return err
	}
	return use(l)
}

// Available returns the error that would stop Converge from the start: a lack of
// privilege or of nftables, or a *ForeignTableError.
func (b Backend) Available() error {
	return b.withLive(func(*live) error {
		_, err := boot.Pattern(b.Root, boot.RulesetStem)
		return err
	})
}

// Converge implements backend.Backend. The kernel changes before the boot files
// do, so those never hold what it has refused.
func (b Backend) Converge(ctx context.Context, plan backend.Plan) ([]backend.Change, error) {
	files := &backend.Files{Root: b.Root, DryRun: plan.DryRun}
	var startTimer func()
	if !plan.UnitsOnly {
		startTimer = boot.CheckTimer(ctx, files)
	}
	w := &wanted{plan: plan, frame: frame(b.owner(), plan)}
	conn, prefetched, err := b.Prefetch.open()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	changes, err := b.apply(conn, prefetched, w)
	if err != nil {
		return nil, err
	}
	applied, _ := conn.Generation() // at worst the table is checked twice
	if !plan.Provisional {
		b.save(files, w)
	} else if plan.Undone != nil {
		b.saveUnits(files, *plan.Undone)
	}
	if now, _ := conn.Generation(); now != applied && len(files.Changes) > 0 && !plan.DryRun {
		// Somebody may have reloaded the ruleset from the earlier files.
		if _, err := b.apply(conn, nil, w); err != nil {
			return changes, err
		}
	}
	if !plan.UnitsOnly {
		boot.Install(ctx, files)
		startTimer()
	}
	if changes = append(changes, files.Changes...); files.Err != nil {
		return changes, backend.Unfinished(fmt.Errorf("the firewall is in force, but may not be after a reboot: %w", files.Err))
	}
	return changes, nil
}

// wanted is the table that a plan asks for. Its policy half is built only if needed.
type wanted struct {
	plan   backend.Plan
	frame  table
	policy *table
}

func (w *wanted) policyHalf() (table, error) {
	if w.policy == nil {
		p, err := w.plan.Policy()
		if err == nil {
			err = checkInterfaces(p)
		}
		if err != nil {
			return table{}, err
		}
		half := policyHalf(w.plan, p)
		w.policy = &half
	}
	return *w.policy, nil
}

// apply makes the kernel's table match the wanted one. If the kernel refuses a delta, as it may
// after a change by hand or a reload in between, the table is replaced whole. l is
// the table if it has been read already, or nil.
func (b Backend) apply(conn *kernel.Conn, l *live, w *wanted) ([]backend.Change, error) {
	var first error
	for _, replace := range []bool{false, true} {
		var err error
		if l == nil || replace {
			l, err = b.read(conn)
		} else {
			err = b.checkOwner(l)
		}
		if err != nil {
			return nil, err
		}
		e, err := l.editFor(w, replace)
		if err != nil {
			return nil, err
		}
		if !w.plan.DryRun {
			err = e.run()
		}
		if err == nil {
			return e.changes(), nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, backend.Unfinished(fmt.Errorf("the firewall is unchanged: %w", first))
}

func (l *live) editFor(w *wanted, replace bool) (*edit, error) {
	if w.plan.UnitsOnly && !replace {
		held, err := l.note(policyChain)
		if err != nil {
			return nil, err
		}
		if held == halfID(w.plan) {
			if e, err := l.update(w.frame, false); err != nil || !e.structural {
				return e, err
			}
		}
	}
	half, err := w.policyHalf()
	if err != nil {
		return nil, err
	}
	if replace {
		return l.create(w.frame.with(half)), nil
	}
	return l.update(w.frame.with(half), true)
}

// Remove implements backend.Backend. The boot files go first, so that a reload
// cannot bring the table back. A table that is another's stays.
func (b Backend) Remove(ctx context.Context, options backend.Options) ([]backend.Change, error) {
	files := &backend.Files{Root: b.Root, DryRun: options.DryRun}
	if !options.Provisional {
		boot.Uninstall(ctx, files)
		files.Remove(boot.Ruleset)
		removePolicyFiles(files, "")
		files.Prune(backend.ConfigDir)
	}
	changes, err := b.deleteTable(options.DryRun)
	if err == nil {
		err = files.Err
	}
	return append(changes, files.Changes...), err
}

func (b Backend) deleteTable(dryRun bool) ([]backend.Change, error) {
	conn, err := kernel.Open()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	l, err := b.read(conn)
	if _, foreign := errors.AsType[*ForeignTableError](err); foreign || err == nil && !l.exists {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e := newEdit(l)
	e.commit.DeleteTable()
	e.restructure("delete")
	if !dryRun {
		if err := e.run(); err != nil {
			return nil, err
		}
	}
	return e.changes(), nil
}
