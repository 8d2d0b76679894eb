package charm

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"

	"portcullis/hooks/action"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/yamlnode"
)

// RevisionFile is where Juju tells a charm its revision.
const RevisionFile = "revision"

// Complete gives a unit's copy of a charm the files that charms read and that
// packing or Juju would have added, where it lacks them. It returns their names.
func Complete(dir string, revision int) (added []string, err error) {
	for name, content := range map[string][]byte{RevisionFile: []byte(strconv.Itoa(revision)), action.File: craftedActions(dir)} {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil || content == nil {
			continue
		}
		if err := disk.WriteFile(path, content, disk.Attrs{Mode: 0o644}); err != nil {
			return nil, err
		}
		added = append(added, name)
	}
	return added, nil
}

// Leftovers lists what killed calls of Complete left in a unit's copy of a charm.
func Leftovers(dir string) []string {
	return append(disk.Leftovers(filepath.Join(dir, RevisionFile)), disk.Leftovers(filepath.Join(dir, action.File))...)
}

// craftedActions returns the actions of charmcraft.yaml as a file of their own, or nil if it has none.
func craftedActions(dir string) []byte {
	text, _ := readIfThere(filepath.Join(dir, "charmcraft.yaml")) // deploy has warned of any fault
	fields, _ := yamlnode.Document("", text, new(diag.Problems)).Pick("actions")
	if !fields["actions"].IsMap() {
		return nil
	}
	text, _ = json.Marshal(yamlnode.Value(fields["actions"])) // which is YAML too, and always encodes
	return text
}
