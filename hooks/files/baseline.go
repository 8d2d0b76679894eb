package files

import (
	"portcullis/overrides"
	"portcullis/overrides/horizon"
	"portcullis/overrides/review"
	"portcullis/unitstate"
)

// OverridesBaseline returns what a new archive for target (see overrides.Target)
// would meet on this machine. It changes nothing, and needs no root.
func (c *Converger) OverridesBaseline(target string) (review.Baseline, error) {
	tracker, err := c.Tracker()
	if err != nil {
		return review.Baseline{}, err
	}
	opts, staged, err := overrides.InForce(tracker, target)
	baseline := review.NewBaseline(opts, staged)
	if err != nil || target != unitstate.Horizon || len(tracker.OwnersOf(overrides.TreePath)) > 0 {
		return baseline, err
	}
	// A tree that this state knows nothing of is a Juju charm's, or root's
	// while someone else is asking.
	if _, err := tracker.Root.Stat(overrides.TreePath); err == nil {
		installation, err := horizon.Find(tracker.Root)
		if err != nil {
			return baseline, err
		}
		c.Console.Note("taking %s to be in force, though the state in %s did not stage it", overrides.TreePath, c.Store.Dir())
		installation.ConfDir = overrides.TreePath
		baseline.InForce, err = installation.Policies()
		return baseline, err
	}
	return baseline, nil
}
