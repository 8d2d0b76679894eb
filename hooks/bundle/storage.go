package bundle

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"portcullis/hooks/storage"
	"portcullis/unitstate"
	"portcullis/unitstate/yamlnode"
)

// planStorage returns the instances that "storage:" gives each unit of a new application.
// An entry that cannot be followed is skipped with a warning, as bundles with such
// entries deployed before storage was acted on.
func planStorage(b *Bundle, state *unitstate.State, app *application, charm unitstate.Charm) map[string][]string {
	planned := map[string][]string{}
	for _, pair := range app.sorted("storage") {
		var dirs []string
		var err error
		switch spec, declared := charm.Storage[pair.Name]; {
		case !declared:
			err = errors.New("the charm has no filesystem storage of that name")
		case pair.Value.IsMap() || pair.Value.IsList():
			err = errors.New(`write a count, "POOL,SIZE,COUNT" or the path of a folder`)
		case strings.Contains(pair.Value.Text(), "/"):
			dirs, err = storageFolder(b, state, app, pair.Value)
		default:
			dirs, err = storageCount(b, spec, pair.Value.Text())
		}
		if err == nil {
			planned[pair.Name] = dirs
			continue
		}
		b.warn(pair.Key, fmt.Sprintf("storage %q is skipped: %v", pair.Name, err), "")
	}
	return planned
}

func storageFolder(b *Bundle, state *unitstate.State, app *application, path yamlnode.Node) ([]string, error) {
	switch dir, err := storage.CheckGiven(beside(path, path.Text())); {
	case err != nil:
		return nil, err
	case app.units() > 1:
		return nil, errors.New("a folder is for one unit; add the others with add-unit --storage")
	case unitstate.StorageIn(state, dir) != "" || slices.Contains(b.folders, dir):
		return nil, fmt.Errorf("%s is already storage", dir)
	default:
		b.folders = append(b.folders, dir)
		return []string{dir}, nil
	}
}

// storageCount reads Juju's pool, size and count, which may come in any order or be left out.
func storageCount(b *Bundle, spec unitstate.StorageSpec, text string) ([]string, error) {
	count := 1
	for field := range strings.SplitSeq(text, ",") {
		if n, err := strconv.Atoi(strings.TrimSpace(field)); err == nil {
			count = n
		} else {
			b.ignored["storage pools and sizes"] = true
		}
	}
	if count < spec.Min || count > spec.Max {
		return nil, fmt.Errorf("the charm takes from %d to %d instances, not %d", spec.Min, spec.Max, count)
	}
	return make([]string, count), nil
}
