package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

const (
	secretsDir = "secrets"
	// unsweptFile is there from before a commit that changes the secrets until the
	// values that it has no use for are gone. So whoever commits next can finish the
	// work of a killed command, and pays one look for that if there is none.
	unsweptFile = "unswept"
)

// secretFiles keeps the content of each revision of a secret. Unlike a blob, it has
// one copy, a name that says nothing of it, and no place in the history.
type secretFiles struct{ folder *folder }

func (f secretFiles) path(name string) string {
	return filepath.Join(f.folder.dir, secretsDir, filepath.Base(name))
}

// ReadSecret implements unitstate.SecretSource.
func (f secretFiles) ReadSecret(name string) (content unitstate.SecretContent, err error) {
	path := f.path(name)
	file, err := f.folder.read(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = &DamagedError{Path: path, Cause: "it is missing"}
	} else if err != nil {
		return nil, unreadable(err)
	} else if file, _, err = unseal(path, file, recordFormat); err == nil {
		err = json.Unmarshal(file, &content)
	}
	if damaged, ok := errors.AsType[*DamagedError](err); ok {
		damaged.NoCopy = true
		return nil, fmt.Errorf("%w; a secret has no second copy, so its owner must set it again", err)
	}
	return content, err
}

// connect tells a state whose values are all saved where they are.
func (f secretFiles) connect(state *unitstate.State) {
	if state.SecretValues = (unitstate.SecretValues{}); !state.Secrets.IsZero() {
		state.SecretValues.Saved = f
	}
}

// prepare makes the values of next durable, before it is committed in place of
// current. The caller holds the commit lock, and calls finishSecrets whatever happens.
func (f secretFiles) prepare(current, next *unitstate.State) error {
	unsaved := next.SecretValues.Unsaved
	f.connect(next)
	if current.Secrets.Equal(next.Secrets.Content) {
		return nil
	}
	secrets, err := next.Secrets.Load()
	if err == nil {
		err = f.folder.write(f.path(unsweptFile), nil)
	}
	for _, name := range secrets.Files() {
		if content, ok := unsaved[name]; ok && err == nil {
			data, _ := json.Marshal(content) // bytes always encode
			err = f.folder.write(f.path(name), seal(data, recordFormat))
		}
	}
	return err
}

// finishSecrets sweeps if a commit has left that to do. The caller holds the commit lock.
func finishSecrets(s *Store) {
	if _, err := os.Lstat(s.secrets.path(unsweptFile)); err == nil && !s.DryRun() {
		_ = sweepSecrets(s) // the next commit tries again, and Collect reports it
	}
}

// sweepSecrets removes every value that the committed state does not list. The caller holds the commit lock.
func sweepSecrets(s *Store) error {
	paths, marker := s.list(secretsDir), s.secrets.path(unsweptFile)
	if len(paths) == 0 {
		return nil
	}
	current, err := s.load()
	if err != nil {
		return err
	}
	secrets, err := current.state.Secrets.Load()
	if err != nil {
		return err
	}
	kept := slices.Sorted(slices.Values(secrets.Files()))
	unused := slices.DeleteFunc(paths, func(path string) bool {
		_, listed := slices.BinarySearch(kept, filepath.Base(path))
		return listed || path == marker
	})
	// The commit that dropped them may have been killed before it was durable.
	if len(unused) > 0 {
		err = disk.SyncDir(s.dir)
	}
	for _, path := range append(unused, marker) {
		if err == nil {
			err = disk.Remove(path)
		}
	}
	return err
}
