package firewall

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/firewalld"
	"portcullis/render/firewall/lockout"
	"portcullis/render/firewall/nftables"
	"portcullis/render/firewall/ufw"
)

var _, _ lockout.FrontEnd = firewalld.Backend{}, ufw.Backend{}

// backends is every backend of one machine. They share its one table.
type backends struct{ table nftables.Backend }

// all has the front ends first, which is the order both for choosing one and for removing them.
func (bs backends) all() []backend.Backend {
	root := bs.table.Root
	return []backend.Backend{firewalld.Backend{Root: root, Table: bs.table}, ufw.Backend{Root: root, Table: bs.table}, bs.table}
}

func (bs backends) named(name string) (backend.Backend, error) {
	for _, b := range bs.all() {
		if b.Name() == name {
			return b, nil
		}
	}
	return nil, fmt.Errorf("there is no firewall backend %q; use nftables, ufw or firewalld", name)
}

// check refuses a plan that the backend cannot express, or that is too large for the table.
func (bs backends) check(ctx context.Context, b backend.Backend, plan backend.Plan) error {
	if err := b.Check(ctx, plan); err != nil {
		return err
	}
	return bs.table.CheckSize(plan)
}

// remove removes what the used backends wrote, unless they are kept. One failure does not stop the rest.
func (bs backends) remove(ctx context.Context, used, kept []string, options backend.Options) (changes []backend.Change, err error) {
	for _, b := range bs.all() {
		if !slices.Contains(used, b.Name()) || slices.Contains(kept, b.Name()) {
			continue
		}
		// A front end's rules belong to whoever owns the table, which may be another root.
		if _, foreign := errors.AsType[*nftables.ForeignTableError](bs.table.Available()); foreign && b.Name() != backend.NFTables {
			continue
		}
		removed, removeErr := b.Remove(ctx, options)
		changes, err = append(changes, removed...), errors.Join(err, removeErr)
	}
	return changes, err
}
