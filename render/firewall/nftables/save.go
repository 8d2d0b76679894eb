package nftables

import (
	"fmt"
	"os"
	"path"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/boot"
	"portcullis/render/firewall/kernel"
)

// The ruleset file replaces the table with the frame, then includes the policy's
// file. That one is named by its policy, so a port call never rewrites it, and
// replacing the ruleset file switches both halves at once.
const (
	policyPrefix = "policy-"

	fileMode = 0o600
	preamble = "# Written by Portcullis from its stored state. Changes are overwritten.\n"
)

// Saved reports whether there is a ruleset to be loaded at boot.
func (b Backend) Saved() bool {
	_, err := b.Root.Stat(boot.Ruleset)
	return err == nil
}

// save writes the boot files. Whenever it is cut short, they load.
func (b Backend) save(files *backend.Files, w *wanted) {
	policyStem := stemOf(halfID(w.plan))
	policyPath := policyStem + boot.Extension
	if _, err := b.Root.Stat(policyPath); err != nil || !w.plan.UnitsOnly {
		var half table
		if half, files.Err = w.policyHalf(); files.Err == nil {
			files.Ensure(policyPath, appendParts([]byte(preamble), split(half, policyParts)), fileMode)
		}
	}
	if files.Err != nil {
		return
	}
	var pattern string
	pattern, files.Err = boot.Pattern(b.Root, policyStem)
	text := fmt.Appendf(nil, "%sadd table %s\ndelete table %[2]s\n", preamble, tableID())
	text = fmt.Appendf(appendParts(text, split(w.frame.with(policyChains()), frameParts)), "include \"%s\"\n", pattern)
	files.Ensure(boot.Ruleset, text, fileMode)
	if !w.plan.UnitsOnly {
		files.Sweep(boot.Ruleset)
		removePolicyFiles(files, policyPath)
	}
}

// split returns the parts in which this host's nft can load a table. Where it can,
// that is one, so that a reload changes every verdict at once.
func split(t table, into func(table) []table) []table {
	if kernel.BufferIsLimited() {
		return into(t)
	}
	return []table{t}
}

// saveUnits brings the units' half of the boot files up to date, if the plan's policy is saved already.
func (b Backend) saveUnits(files *backend.Files, plan backend.Plan) {
	if _, err := b.Root.Stat(stemOf(halfID(plan)) + boot.Extension); err == nil {
		plan.UnitsOnly = true
		b.save(files, &wanted{plan: plan, frame: frame(b.owner(), plan)})
	}
}

func stemOf(policyID string) string { return path.Join(backend.ConfigDir, policyPrefix+policyID) }

// removePolicyFiles deletes every policy's file but one, with any that was left half-written.
func removePolicyFiles(files *backend.Files, keep string) {
	dir, err := files.Root.Resolve(backend.ConfigDir)
	if err != nil {
		return // it was reported when the folder was first used
	}
	entries, _ := os.ReadDir(dir) // a missing folder holds none
	for _, entry := range entries {
		name, _, ours := strings.Cut(strings.TrimPrefix(entry.Name(), "."), boot.Extension)
		if !ours || !strings.HasPrefix(name, policyPrefix) {
			continue
		}
		if file := path.Join(backend.ConfigDir, name+boot.Extension); file == keep {
			files.Sweep(file)
		} else {
			files.Remove(file)
		}
	}
}
