package hooks

import (
	"os"
	"path/filepath"

	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

// handler is hookProgram, but returns "" for an endpoint that the charm does not declare.
func handler(charm unitstate.Charm, dir string, event unitstate.Event) string {
	if !relation.HasHook(charm, event) {
		return ""
	}
	return hookProgram(dir, event)
}

// hookProgram returns what runs for an event in the charm folder dir, or "".
func hookProgram(dir string, event unitstate.Event) string {
	return charmProgram(dir, filepath.Join("hooks", event.Hook()))
}

// charmProgram returns the charm's dispatch file, or else its file at path, or "".
// Symlinks are left unresolved, as charms tell hooks apart by their own name.
func charmProgram(dir, path string) string {
	for _, name := range []string{"dispatch", path} {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

func hookNames(dir string) []string {
	entries, _ := os.ReadDir(filepath.Join(dir, "hooks")) // a charm need have none
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
