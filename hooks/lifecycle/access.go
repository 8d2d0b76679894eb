package lifecycle

import (
	"context"
	"slices"

	"portcullis/hooks/txn"
	"portcullis/unitstate"
	"portcullis/unitstate/undo"
)

// ChangeSpaces commits an edit to the spaces, and warns of each exposure that
// it leaves letting nobody in.
func ChangeSpaces(ctx context.Context, committer *txn.Committer, reason string, edit unitstate.Edit) error {
	result, err := committer.Commit(ctx, unitstate.Change{Reason: reason, Edit: edit})
	if err != nil {
		return err
	}
	known := unitstate.EmptySpaces(result.Before)
	for _, empty := range unitstate.EmptySpaces(result.After) {
		if !slices.Contains(known, empty) {
			committer.Console.Warn("%s", empty)
		}
	}
	return result.Err()
}

// Rollback undoes the last change to exposure, spaces or the firewall policy, and
// returns that change's reason.
func Rollback(ctx context.Context, committer *txn.Committer) (reason string, result unitstate.Result, err error) {
	result, err = committer.Commit(ctx, unitstate.Change{Kind: unitstate.Rollback, Reason: "rollback", Edit: func(state *unitstate.State) (err error) {
		reason, err = undo.Rollback(state)
		return err
	}})
	return reason, result, err
}
