package store

import (
	"errors"
	"os"
	"path/filepath"

	"portcullis/unitstate"
)

// oldStateFile is the last state of format 1, kept for going back to a release
// that reads no other. What it refers to is kept until it is deleted.
const oldStateFile = "state.format-1.json"

// upgrade completes, in memory, a state that was read in format 1. The state on
// disk keeps its format until a commit changes it, so an upgrade of the package
// that is reverted at once has changed nothing. Events, endpoints and inline
// values read their own earlier forms.
func upgrade(s *Store, state *unitstate.State) {
	state.Outdated = true

	// Format 1 had no kinds. It knew these two by reasons that never varied.
	switch state.Commit.Reason {
	case "firewall confirm":
		state.Commit.Kind = unitstate.Confirm
	case "sync: DNS names changed":
		state.Commit.Kind = unitstate.FollowDNS
	}

	for _, app := range state.Applications {
		if s.options.Endpoints == nil || app.Adopted {
			continue // the next sync reads an adopted charm again
		}
		// A charm that cannot be read keeps bare names until a refresh stores it again.
		whole, _ := s.options.Endpoints(s.Charms.Dir(app.Charm.Digest))
		for _, named := range app.Charm.Endpoints {
			whole = whole.With(named)
		}
		app.Charm.Endpoints = whole
	}
	if s.options.Upgrade != nil {
		s.options.Upgrade(state)
	}
}

// keepOldFormat saves the state file that the first commit of a new format is
// about to replace. It is durable before that commit, and can be repeated after a kill.
func keepOldFormat(s *Store, file []byte) error {
	return s.write(filepath.Join(s.dir, oldStateFile), file)
}

// oldFormatState returns the state that keepOldFormat saved, or nil if there is none that is sound.
func oldFormatState(s *Store) (*unitstate.State, error) {
	path := filepath.Join(s.dir, oldStateFile)
	file, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, unreadable(err)
	}
	old, err := s.decode(path, file)
	if err != nil {
		return nil, nil //nolint:nilerr // a damaged copy is of no use, and keeps nothing
	}
	return old.state, nil
}
