package charm

import (
	"maps"
	"slices"

	"portcullis/hooks/action"
)

// actionWarnings names the actions that could not be run as they are declared.
func (c *Charm) actionWarnings() []string {
	actions, err := action.Read(c.path, c.readFile)
	if err != nil {
		return []string{"no action of the charm can be run: " + err.Error()}
	}
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(actions)) {
		if problem := actions[name].Problem; problem != nil {
			warnings = append(warnings, "action "+name+" cannot be run: "+problem.Error())
		}
	}
	return warnings
}
