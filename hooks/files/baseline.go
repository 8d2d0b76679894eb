package files

import "portcullis/overrides"

// OverridesBaseline returns what a new archive for target (see overrides.Target)
// would meet on this machine. It changes no state, and needs no root.
func (c *Converger) OverridesBaseline(target string) (overrides.Baseline, error) {
	tracker, err := c.Tracker()
	if err != nil {
		return overrides.Baseline{}, err
	}
	baseline, err := overrides.ReadBaseline(tracker, target)
	if baseline.ForeignTree {
		c.Console.Note("taking %s to be in force, though the state in %s did not stage it", overrides.TreePath, c.Store.Dir())
	}
	return baseline, err
}
