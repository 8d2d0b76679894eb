package hooktool

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
)

func storageList(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "storage-list", Args: "[<storage-name>]", MaxArgs: 1,
		Summary:  "List the unit's storage instances",
		Examples: []string{"storage-list data"},
		Flags:    outputFlags(),
		Run: unit.reading(toolapi.StoragePart, func(c *cmdline.Call, v toolapi.UnitView) error {
			var ids []string
			for _, s := range v.Storage {
				if keyAt(c, 0) == "" || s.Name() == c.Args[0] {
					ids = append(ids, s.ID)
				}
			}
			return printList(c, ids)
		}),
	}
}

func storageGet(unit caller) *cmdline.Command {
	// Before 3.4, ops reads the hook's instance from this option's line in the help.
	instance := cmdline.Flag{Name: "s", Value: "ID", DefaultVar: "JUJU_STORAGE_ID", Usage: "The instance; by default, that of the hook"}
	return &cmdline.Command{
		Name: "storage-get", Args: "[<key>]", MaxArgs: 1,
		Summary:  "Print the kind and location of a storage instance",
		Examples: []string{"storage-get -s data/0 location"},
		Flags:    outputFlags(instance),
		Run: unit.reading(toolapi.StoragePart, func(c *cmdline.Call, v toolapi.UnitView) error {
			id := cmp.Or(c.String("s"), c.Env.Get(instance.DefaultVar))
			i := slices.IndexFunc(v.Storage, func(s unitstate.Storage) bool { return s.ID == id })
			switch {
			case id == "":
				return cmdline.Usagef("no storage instance specified")
			case !strings.Contains(id, "/"):
				return cmdline.Usagef("invalid value %q for option -s: invalid storage ID %[1]q", id)
			case i < 0:
				return cmdline.Usagef("invalid value %q for option -s: storage %[1]q not found", id)
			}
			values := map[string]string{"kind": "filesystem", "location": v.Storage[i].Dir}
			if keyAt(c, 0) == "" {
				return cmdline.Print(c, values, nil)
			}
			value, ok := values[c.Args[0]]
			if !ok {
				return fmt.Errorf("invalid storage attribute %q", c.Args[0])
			}
			return printText(c, value, value)
		}),
	}
}

func storageAdd(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "storage-add", Args: "<charm storage name>[=count] ...", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "storage add requires a storage directive",
		Summary:  "Give the unit more instances of a storage",
		Details:  "Once the hook has succeeded, each gets a folder and its storage-attached hook runs.",
		Examples: []string{"storage-add cache=2"},
		Run: unit.changing(func(c *cmdline.Call) (toolapi.Change, error) {
			counts := toolapi.StorageCounts{}
			for _, arg := range c.Args {
				name, text, _ := strings.Cut(arg, "=")
				switch count, err := strconv.Atoi(cmp.Or(text, "1")); {
				case counts[name] > 0:
					return toolapi.Change{}, cmdline.Usagef("storage %q specified more than once", name)
				case err != nil:
					return toolapi.Change{}, cmdline.Usagef("only count can be specified for %q", name)
				case count < 1 || count > unitstate.MaxStorage:
					return toolapi.Change{}, cmdline.Usagef("cannot parse constraints for storage %q: count must be from 1 to %d, got %q", name, unitstate.MaxStorage, text)
				default:
					counts[name] = count
				}
			}
			return toolapi.Change{Storage: counts}, nil
		}),
	}
}
