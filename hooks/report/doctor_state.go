package report

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/secret"
	"portcullis/unitstate/store"
)

func (r Reporter) examineState() (*unitstate.State, []Finding) {
	e, dir := examination{check: "state"}, r.Store.Dir()
	state, err := r.Store.Load()
	if _, damaged := errors.AsType[*store.DamagedError](err); damaged {
		e.failed(err)
	} else if err != nil {
		e.problem("portcullis version", "%v", err)
	}
	if err != nil {
		return nil, e.findings
	}
	if state.Commit.Generation == 0 {
		return state, e.otherwise("nothing is stored yet in %s", dir)
	}

	for _, path := range store.Exposed(r.Store) {
		e.problem("chmod 700 "+shellWord(path), "other users can look into %s, which may hold charms' secrets", path)
	}
	const lowSpace = 16 << 20
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err == nil && fs.Flags&unix.ST_RDONLY != 0 {
		e.problem(`mount -o remount,rw "$(findmnt -no TARGET -T `+shellWord(dir)+`)"`, "%s is read-only, so nothing can be changed", dir)
	} else if free := float64(fs.Bavail) * float64(fs.Bsize); err == nil && fs.Blocks > 0 && free < lowSpace {
		e.warn("df -h "+shellWord(dir), "only %.0f KiB is free in %s%s", free/1024, dir, disk.Fix(unix.ENOSPC))
	}

	for _, err := range r.Store.CheckRecords() {
		e.failed(err)
	}
	e.findings = append(e.findings, LostCopies(r.Store, state)...)
	return state, e.otherwise("generation %d in %s is sound", state.Commit.Generation, dir)
}

// LostCopies returns a problem for each policy, archive, charm or value that the
// state refers to and the store no longer has whole.
func LostCopies(s *store.Store, state *unitstate.State) []Finding {
	e := examination{check: "state"}
	blob := func(digest unitstate.Digest, what, fix string) {
		if digest != "" && s.Blobs.Copy(io.Discard, digest) != nil {
			e.problem(fix, "the stored copy of %s is missing or damaged", what)
		}
	}
	blob(state.Firewall.Policy.Digest, "the firewall policy", "portcullis firewall load FILE")
	for _, target := range state.Overrides.Targets() {
		applied := state.Overrides[target]
		blob(applied.Archive, applied.Source, applyFix(target, applied.Source))
	}
	for _, name := range state.ApplicationNames() {
		app := state.Applications[name]
		if app.Charm.Digest != "" && s.Charms.Check(app.Charm.Digest) != nil {
			e.problem(refreshFix(name, app.Charm), "the stored copy of %s's charm is missing or damaged", name)
		}
		for _, resource := range slices.Sorted(maps.Keys(app.Resources)) {
			blob(app.Resources[resource], name+"'s resource "+resource, fmt.Sprintf("portcullis attach-resource %s %s=FILE", name, resource))
		}
	}
	lost := map[string]bool{}
	for owner, content := range unitstate.Contents(state) {
		lost[owner] = lost[owner] || !content.Readable()
	}
	for _, owner := range slices.Sorted(maps.Keys(lost)) {
		if lost[owner] && owner == "" {
			e.problem("portcullis follow --user NAME --password-file FILE", "the stored machines of model %q are missing or damaged", state.Firewall.Model.Name)
		} else if lost[owner] && owner != unitstate.SecretsOwner {
			app := unitstate.ApplicationOf(owner)
			e.problem(fmt.Sprintf("portcullis remove-application --force %s && portcullis deploy CHARM %[1]s", app),
				"the stored config or values of %s are missing or damaged", owner)
		}
	}
	return append(e.findings, lostSecrets(s, state)...)
}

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
