package report

import (
	"fmt"
	"maps"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/secret"
	"portcullis/unitstate/store"
)

// lostSecrets returns a problem for each secret whose newest content cannot be read.
func lostSecrets(s *store.Store, state *unitstate.State) []Finding {
	e := examination{check: "state"}
	secrets, err := state.Secrets.Load()
	if err != nil {
		e.problem(fmt.Sprintf("cp BACKUP/blobs/%s %s/blobs/", state.Secrets.Blob(), shellWord(s.Dir())), "the stored list of secrets is missing or damaged")
	}
	for _, id := range slices.Sorted(maps.Keys(secrets)) {
		if _, err := state.SecretValues.Load(id, secrets[id].Newest().Number); err == nil {
			continue
		}
		fix := fmt.Sprintf("portcullis update-secret %s --file FILE", secret.URI(id))
		if unit := secret.Manager(state, secrets[id]); unit != secret.Operator {
			fix = fmt.Sprintf("portcullis run --unit %s 'secret-set %s --file FILE'", unit, secret.URI(id))
		}
		e.problem(fix, "the content of %s is missing or damaged", secret.URI(id))
	}
	return e.findings
}
