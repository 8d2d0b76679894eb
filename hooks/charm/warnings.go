package charm

import (
	"fmt"
	"maps"
	"slices"

	"portcullis/hooks/action"
)

// warn finds what will not work as the charm's author expects. None of it is
// refused, since the rest of the charm may be of use.
func (c *Charm) warn() {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return c.index(name) >= 0 })
	}
	const pack = `; deploy what "charmcraft pack" makes of it`
	switch {
	case has("layer.yaml", "src/layer.yaml") && !has("dispatch", "hooks/install", ".build.manifest"):
		c.Warnings = append(c.Warnings, c.path+" is a reactive charm that is not built, so its code will not run"+pack)
	case has("src/charm.py") && !has("dispatch", "hooks"):
		c.Warnings = append(c.Warnings, c.path+" has src/charm.py but no dispatch file, so its code will not run"+pack)
	}
	for _, unmet := range unmetAssumptions(c.lenientField("assumes")) {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s assumes %s, and Portcullis is as Juju %s on a machine; its hooks may fail", c.path, unmet, JujuVersion))
	}
	c.Warnings = append(c.Warnings, c.actionWarnings()...)
}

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
