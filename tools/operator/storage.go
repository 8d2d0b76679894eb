package operator

import (
	"strings"

	"portcullis/hooks/storage"
	"portcullis/tools/cmdline"
)

func storageFlag() cmdline.Flag {
	return cmdline.Flag{Name: "storage", Value: "NAME=DIR", Usage: "Use a folder as the new unit's storage; may be repeated"}
}

// givenStorage returns the folders that storageFlag gives for each storage.
func givenStorage(c *cmdline.Call) (map[string][]string, error) {
	given := map[string][]string{}
	for _, arg := range c.Strings("storage") {
		name, dir, _ := strings.Cut(arg, "=")
		switch {
		case name == "" || dir == "":
			return nil, cmdline.Usagef("--storage takes NAME=DIR, not %q", arg)
		case !strings.Contains(dir, "/") && strings.ContainsAny(dir[:1], "0123456789") || strings.Contains(strings.Split(dir, "/")[0], ","):
			return nil, cmdline.Usagef("--storage %s looks like Juju's pool, size or count, and storage here is a folder; give a path, such as ./%s", arg, name)
		case unitCount(c) > 1:
			return nil, cmdline.Usagef("--storage gives one unit its folder; add the others one at a time with add-unit")
		}
		dir, err := storage.CheckGiven(dir)
		if err != nil {
			return nil, err
		}
		given[name] = append(given[name], dir)
	}
	return given, nil
}
