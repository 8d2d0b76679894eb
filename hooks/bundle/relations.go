package bundle

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

// planRelations adds the relations that are not there yet, by trying each on a copy
// of the state. One that cannot be made is skipped with a warning, so that the rest
// of the bundle still deploys.
func planRelations(b *Bundle, plan *Plan, state *unitstate.State) {
	state = state.Clone()
	for _, change := range plan.Changes {
		if change.Charm != nil {
			state.Applications[change.Application] = &unitstate.Application{Charm: change.Charm.Charm}
		}
	}
	for _, node := range b.relations {
		ends := node.Texts()
		var r *unitstate.Relation
		err := errors.New("it is to an offer of another model; make it with: portcullis integrate APP:ENDPOINT --remote FILE")
		if !slices.ContainsFunc(ends, func(end string) bool { return b.apps[relatedApplication(end)] == nil }) {
			r, err = relation.Add(state, ends[0], ends[1])
		}
		switch {
		case err == nil:
			plan.Relations = append(plan.Relations, [2]string{ends[0], ends[1]})
			plan.Steps = append(plan.Steps, fmt.Sprintf("add relation %s - %s", r.Sides[0], r.Sides[1]))
		case !errors.Is(err, relation.ErrExists):
			b.warn(node, fmt.Sprintf("relation %q is skipped: %s", ends, strings.ReplaceAll(err.Error(), "\n", "; ")), "")
		}
	}
}

// exportRelations returns each relation between two applications here, with its provider first.
func exportRelations(state *unitstate.State) (all [][]string) {
	for _, r := range state.Relations {
		if !r.IsPeer() && !r.Removing && !r.IsRemote() {
			all = append(all, []string{r.Sides[1].String(), r.Sides[0].String()})
		}
	}
	return all
}
