package charm

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"portcullis/unitstate/diag"
)

// Find returns the path of a store charm, such as "ch:db" or "cs:~team/db-12", in a
// folder of charms. It takes the entry of that name, as a folder or a .charm file, and
// failing that the one whose metadata has the name, as "juju download" or git may leave it.
func Find(dir, url string) (string, error) {
	name := path.Base(url[strings.Index(url, ":")+1:])
	if i := strings.LastIndex(name, "-"); i > 0 && strings.Trim(name[i+1:], "0123456789") == "" {
		name = name[:i] // the rest is a revision
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", diag.Unreadable(dir, err)
	}
	for _, entry := range entries {
		if strings.TrimSuffix(entry.Name(), ".charm") == name {
			return filepath.Join(dir, entry.Name()), nil
		}
	}
	var found, others []string
	for _, entry := range entries {
		if entry.Type().IsRegular() && filepath.Ext(entry.Name()) != ".charm" {
			continue
		}
		if c, err := Open(filepath.Join(dir, entry.Name())); err == nil {
			if others = append(others, c.Name); c.Name == name {
				found = append(found, entry.Name())
			}
			c.Close()
		}
	}
	switch len(found) {
	case 0:
		return "", diag.Problem{File: dir, Cause: fmt.Sprintf("it has no charm %q", name), Fix: diag.Suggest(name, others)}
	case 1:
		return filepath.Join(dir, found[0]), nil
	}
	return "", diag.Problem{File: dir, Cause: fmt.Sprintf("%s are all charm %q", strings.Join(found, ", "), name), Fix: "keep one, or name it " + name + ".charm"}
}
