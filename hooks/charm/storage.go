package charm

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/yamlnode"
)

// readStorage notes the charm's filesystem storage, and warns of any that its units will not get.
func (c *Charm) readStorage() {
	for _, declared := range c.lenientField("storage").Pairs() {
		fields, _ := declared.Value.Pick("type", "location", "multiple")
		spec, countable := storageCount(fields["multiple"])
		if location := fields["location"].Text(); path.IsAbs(location) {
			spec.Location = path.Clean(location)
		}
		why := ""
		switch kind := strings.ToLower(fields["type"].Text()); {
		case kind == "block":
			why = "it is block storage, and Portcullis has only folders"
		case kind != "filesystem":
			why = `its type is not "filesystem"`
		case !isWord(declared.Name):
			why = "its name has more than letters, digits, dashes and underscores"
		case !countable:
			why = fmt.Sprintf(`its range is not like "2", "1-3" or "0-", or needs over %d instances`, unitstate.MaxStorage)
		case c.Storage == nil:
			c.Storage = map[string]unitstate.StorageSpec{declared.Name: spec}
		default:
			c.Storage[declared.Name] = spec
		}
		if why != "" {
			c.Warnings = append(c.Warnings, fmt.Sprintf("storage %q of %s is not attached: %s", declared.Name, c.path, why))
		}
	}
}

// storageCount reads "multiple", whose range is "N", "M-N", "M-" or "M+". Without it there is one instance.
func storageCount(multiple yamlnode.Node) (spec unitstate.StorageSpec, ok bool) {
	if multiple.IsNull() {
		return unitstate.StorageSpec{Min: 1, Max: 1}, true
	}
	fields, _ := multiple.Pick("range")
	from, to, isRange := strings.Cut(strings.Replace(fields["range"].Text(), "+", "-", 1), "-")
	if !isRange {
		to = from
	} else if to == "" {
		to = strconv.Itoa(unitstate.MaxStorage)
	}
	least, errFrom := strconv.Atoi(from)
	most, errTo := strconv.Atoi(to)
	spec = unitstate.StorageSpec{Min: least, Max: min(most, unitstate.MaxStorage)}
	return spec, errFrom == nil && errTo == nil && spec.Min <= spec.Max
}
